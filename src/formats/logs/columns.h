#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/series.h"

namespace gpuyard {

/// What a column tells. Each role before kReading belongs to at most one column.
enum class Role : std::uint8_t {
  kTime,
  kDate,
  kDuration,
  kNode,
  kGpu,
  kUuid,
  kOtherId,
  kName,
  kLabel,
  kShare,
  kShared,
  kSimulated,
  kKind,
  kRunning,
  kRequested,
  kOomKills,
  kJobId,
  kState,
  kExitCode,
  kSignal,
  kIsRun,
  kNodeCount,
  kCardMemory,
  kEvents,
  kWrongGpus,
  kReading,
  kFreeMemory,
  kLowest,
  kHighest,
  kThrottleMask,
  kThrottleFlag,
  kSlowdownFlag,
  kUseless,
  kUnknown,
};

struct LogColumn {
  std::string name;
  Role role = Role::kUnknown;
  Channel channel{};
  double scale = 1;      // From the unit of a bare number to the channel's.
  std::size_t rank = 0;  // Of two columns that tell the same, the lower is read.
};

/// The column of this name in our series, nvidia-smi's queries or dmon. Letter case and punctuation do not matter,
/// and a unit in brackets may follow.
LogColumn column_named(std::string_view name);

/// From `unit` to the channel's own, if it is a unit of what the channel measures.
std::optional<double> unit_scale(Channel channel, std::string_view unit);

/// How to read a log's rows.
class Layout {
 public:
  Layout(std::vector<LogColumn> named, char separator_used);

  /// The layout that a line announces, if it names at least `fewest` known columns.
  static std::optional<Layout> of_header(std::string_view line, std::size_t fewest);

  [[nodiscard]] std::optional<std::size_t> place(Role role) const { return places_.at(static_cast<std::size_t>(role)); }
  [[nodiscard]] bool has(Role role) const { return place(role).has_value(); }
  [[nodiscard]] std::vector<std::string> unknown_names() const;

  std::vector<LogColumn> columns;
  char separator;
  std::vector<Channel> channels;  // Those that the columns give, in order.

 private:
  std::array<std::optional<std::size_t>, static_cast<std::size_t>(Role::kReading)> places_;
};

constexpr std::string_view kSeparators = ",;\t| ";

/// What --columns says. Refuses a name that is not known.
std::vector<LogColumn> columns_listed(std::string_view list);

}  // namespace gpuyard
