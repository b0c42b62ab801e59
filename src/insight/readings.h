#pragma once

#include "insight/column.h"
#include "model/job.h"

namespace gpuyard {

struct GpuReadings {
  int place = 0;  // In the job's list, over all of its nodes.
  std::string node;
  std::string label;
  bool is_part = false;
  bool fell_silent = false;  // It gave no reading in the last row in which the job had it.
  bool load_is_activity = false;
  double seconds_idle = 0;  // For which its samples have read no load, up to the job's last.
  std::optional<double> card_memory;
  Weights booked;  // The rows in which the job had it.
  Weights held;    // Those of them that have a load.
  Column load;
  Column peak_load;
  Column peak_memory;
  Column memory_limit;
  Column sm_activity;
  Column heat_throttle;
  Column brake_throttle;
  Column of_card;
  Column contended;
  Column intruders_load;
  Column intruders_memory;
  Column host_work;
  // These are missing where others used the card too.
  Column power;
  Column power_limit;
  Column to_gpu;
  Column from_gpu;

  /// For a twentieth of that time or more.
  [[nodiscard]] bool has_card_figures(const Weights& when) const;
};

/// Mean numbers of threads.
struct ThreadColumns {
  Column running;
  Column waiting;
  Column blocked;
  Column asleep;
};

/// A job's series as columns on one row of times, rounded as `export` writes them, so that a job and its file are
/// judged alike. CPU, RAM and I/O are sums over its nodes. Impossible values are left out.
struct Readings {
  explicit Readings(std::span<const JobPart> parts);

  [[nodiscard]] std::size_t rows() const { return seconds.size(); }
  /// The weights of the rows from `first` to before `last`.
  [[nodiscard]] Weights between(std::size_t first, std::size_t last) const;
  [[nodiscard]] WallTime end_of(std::size_t row) const { return starts[row] + from_seconds(seconds[row]); }

  std::vector<WallTime> starts;
  Weights seconds;
  Column cores;
  Column allocated_cores;
  Column peak_memory;  // Of the fullest node, since RAM is asked for by the node.
  Column memory_limit;
  Column read_rate;
  Column io_pressure;
  ThreadColumns main_threads;
  ThreadColumns workers;
  Column written_while_idle;
  Column others_cores;
  Column free_cores;
  std::array<Column, kActivityCount> activities;
  std::vector<GpuReadings> gpus;
  std::string impossible;  // Names a reading that is too often impossible for any of them to be trusted.
};

using GpuSet = std::vector<const GpuReadings*>;

Column mean_over(const GpuSet& gpus, Column GpuReadings::* reading);
Column highest_of(const GpuSet& gpus, Column GpuReadings::* reading);

}  // namespace gpuyard
