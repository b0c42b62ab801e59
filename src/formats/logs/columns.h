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
  std::string name;  // As --columns takes it, if it is known.
  Role role = Role::kUnknown;
  Channel channel{};
  double scale = 1;        // From the unit of a bare number to the channel's.
  std::size_t rank = 0;    // Of two columns that tell the same, the lower is read.
  std::string written;     // Its name in the log.
  std::string unit;        // If the log or its values say.
  std::optional<int> gpu;  // Where each GPU has columns of its own.
  bool is_home_made = false;

  [[nodiscard]] bool is_load() const { return role == Role::kReading && channel == Channel::kGpuUtilization; }
  /// False if it is no unit of this column.
  bool set_unit(std::string_view text);
  /// For --columns: `gpu1:memory.used[GiB]`, or `-`.
  [[nodiscard]] std::string spelled() const;
};

/// The column of this name in our series, nvidia-smi's queries, dmon or DCGM. Letter case and punctuation do not
/// matter, and a unit in brackets may follow.
LogColumn column_named(std::string_view name);

/// From `unit` to the channel's own, if it is a unit of what the channel measures.
std::optional<double> unit_scale(Channel channel, std::string_view unit);

/// How to read a log's rows.
class Layout {
 public:
  Layout(std::vector<LogColumn> all_named, char separator_used, std::size_t header_line = 0);

  [[nodiscard]] std::optional<std::size_t> place(Role role) const { return places_.at(static_cast<std::size_t>(role)); }
  [[nodiscard]] bool has(Role role) const { return place(role).has_value(); }
  [[nodiscard]] bool has(Channel channel) const;
  [[nodiscard]] bool has_names_of(const Layout& other) const;
  [[nodiscard]] std::vector<std::string> unknown_names() const;
  /// The --columns flag that changes only the column at `at`: to another unit, or to another name such as `-`.
  [[nodiscard]] std::string flag_with_unit(std::size_t at, std::string_view unit) const;
  [[nodiscard]] std::string flag_with_name(std::size_t at, std::string_view name) const;

  std::vector<LogColumn> named;
  std::vector<LogColumn> columns;  // Of those named that tell the same, all but one are useless here.
  char separator;
  std::size_t line;
  std::vector<Channel> channels;  // Those that the columns give, in order.

 private:
  std::array<std::optional<std::size_t>, static_cast<std::size_t>(Role::kReading)> places_;
};

/// What --columns says. Refuses a name that is not known.
std::vector<LogColumn> columns_listed(std::string_view list);
/// The flag that says the same, ready for a shell.
std::string columns_flag(std::span<const LogColumn> columns);

}  // namespace gpuyard
