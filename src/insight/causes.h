#pragma once

#include "insight/doings.h"

// Why GPU load is low.

namespace gpuyard {

/// Bytes a second, above which a pause looks like saving.
constexpr double kMuchWriting = 20e6;

/// The other readings over a slow stretch. Each row counts by how idle the GPUs were in it, so a job that takes turns
/// between GPU and CPU is judged by the CPU's turns.
struct Clues {
  double gpus = 0;
  std::optional<double> cores;
  std::optional<double> allocated;
  double unevenness = 0;       // The spread of the middle half of the CPU's readings, as a share of their median.
  std::optional<double> pcie;  // What each GPU moved for most of the time.
  bool mostly_to_gpu = true;
  bool of_card = false;  // The load is the card's, and so may be anybody's.
  std::optional<double> memory;
  std::optional<double> memory_limit;
  std::optional<double> memory_percent;
  std::optional<double> io_pressure;
  std::optional<double> read_rate;
  double standstill = 0;  // The longest, in seconds, if most of the waiting was in long ones.
};

struct Cause {
  std::string_view code;
  std::string evidence;  // It follows "GPU load averaged 31 %, and".
  std::string advice;
  Focus focus;
};

/// The weights of `when`, each times the share of its row in which the GPUs were idle.
Weights while_waiting(const Examination& job, Weights when);
Clues gather_clues(const Examination& job, const Weights& when);

/// From what the job's threads and stacks were seen to do. Absent if those do not tell.
std::optional<Cause> observed_cause(const Examination& job, const Clues& clues, const Weights& when, double load);
/// From the curves alone: what the CPU, the bus and the disk did while the GPUs waited.
Cause inferred_cause(const Examination& job, const Clues& clues, double load);

/// Loader workers for each GPU that would bring its load to the full, as far as `cores` allow.
int workers_within(const Clues& clues, double load, double cores);
/// For a job that uses all the cores that it has.
Cause full_cores(const Examination& job, const Clues& clues, double load);
/// `seen` says how much of the time went to saving.
Cause frequent_saves(std::string seen);

}  // namespace gpuyard
