#pragma once

#include "base/json.h"
#include "model/series.h"
#include "probe/prometheus/answer.h"

namespace gpuyard {

/// What one scrape showed of the numbers of a job's part. Its counters start from 0, so the difference of two of these
/// is what happened between them, whenever they were scraped.
class Counters {
 public:
  enum class Detail { kOfReports, kAll };
  /// One of the numbers, of the host or of a GPU.
  enum class Figure : std::uint8_t {};

  static std::vector<std::string_view> families(Detail detail);
  static std::optional<Figure> figure_of(const TimeSeries& series);

  void set(Source source, Figure figure, double value);
  /// By the family's name without `gpuyard_job_`, and any `:REASON` or `:RESOURCE`.
  [[nodiscard]] std::optional<double> get(Source source, std::string_view name) const;
  [[nodiscard]] Duration elapsed() const;

  /// The row from an earlier scrape to this one. Since the default Counters, its cells are the job's totals.
  [[nodiscard]] Row since(Counters before, WallTime job_start) const;
  /// The GPUs whose load up to an earlier scrape the node has since taken back, as an intruder's.
  [[nodiscard]] std::vector<Source> disowned_since(const Counters& before) const;

  friend void describe(Json& json, Counters& counters) { json("sources", counters.sources_); }

 private:
  [[nodiscard]] std::optional<double> at(std::size_t slot, std::size_t figure) const;
  [[nodiscard]] double growth(const Counters& before, std::size_t slot, std::size_t figure) const;
  [[nodiscard]] std::size_t clock_of(const Counters& before, std::size_t slot, std::size_t counter) const;
  [[nodiscard]] std::optional<Stat> rate(const Counters& before, std::size_t slot, std::size_t counter) const;
  [[nodiscard]] bool was_read(const Counters& before, std::size_t slot) const;
  void fill(const Counters& before, std::size_t slot, Row& row) const;
  void disown(Source source);

  std::vector<std::vector<std::optional<double>>> sources_;  // The host, then each GPU.
};

}  // namespace gpuyard
