#pragma once

#include "model/array_summary.h"
#include "model/bill.h"
#include "model/job.h"
#include "model/tasks.h"

namespace gpuyard {

/// A sample or two cannot be told apart in many jobs, as a process comes or goes.
constexpr double kCardFiguresWorthAMark = 0.05;

struct StacksSummary {
  Duration sampled{};
  bool unlocked = false;  // Whoever asked may see files and functions.
  std::optional<std::string> problem;
};

/// A job as people and programs are told of it. docs/reference/api.md explains the fields.
struct JobReport {
  struct Cpu {
    std::optional<double> allocated_cores;
    bool requested = false;
    std::optional<double> seconds;
    std::optional<double> mean_cores;
    std::optional<double> peak_cores;
  };

  struct Memory {
    std::optional<Bytes> limit;
    bool requested = false;
    std::optional<Bytes> peak;
    std::optional<Bytes> mean;
    std::optional<std::uint64_t> oom_kills;
  };

  struct Io {
    std::optional<double> read_bytes;
    std::optional<double> written_bytes;
  };

  struct Gpu {
    std::string node;
    int index = 0;
    std::optional<int> mig_slot;
    std::string uuid;
    std::string name;
    bool simulated = false;
    bool shared = false;
    bool fraction = false;      // At some time it was booked in part, or together with other jobs.
    bool card_figures = false;  // Load and memory are the whole card's, for a twentieth of the time or more.
    Duration contended{};
    std::optional<std::string> not_measured;  // Why there is no load, where that is known.
    std::optional<double> mean_utilization_percent;
    std::optional<double> mean_sm_activity_percent;
    std::optional<Bytes> peak_memory;
    std::optional<Bytes> memory_limit;
    std::optional<double> mean_power_watts;
    std::optional<double> energy_joules;
    std::optional<double> mean_pcie_to_gpu;
    std::optional<double> mean_pcie_from_gpu;
  };

  /// What a job asked of Slurm, over all of its nodes.
  struct Allocation {
    std::optional<int> nodes;
    std::optional<int> tasks;
    std::optional<int> cores_per_task;
    // These are from Slurm's accounting, so only a cluster view has them.
    std::optional<int> gpus;
    std::optional<std::string> qos;
    std::optional<Duration> time_limit;
    std::optional<Duration> suspended;
    std::vector<std::string> components;  // Of a heterogeneous job, such as `17+1`.
  };

  std::string id;
  std::string cluster;
  JobKind kind = JobKind::kEnvironment;
  std::string name;
  std::optional<std::string> command;
  std::string user;
  std::optional<std::string> partition;
  std::optional<std::string> account;
  std::optional<ArrayTask> array;
  std::optional<std::string> slurm_job;
  std::vector<std::string> nodes;
  std::optional<int> node_count;  // More than `nodes` has, if this covers only a part of the job.
  WallTime start;
  std::optional<WallTime> end;
  Duration elapsed{};
  JobState state = JobState::kEnded;
  std::optional<std::string> outcome;
  std::optional<int> exit_code;
  std::optional<int> signal;
  std::string url;
  Cpu cpu;
  Memory memory;
  Io io;
  std::optional<Pressure> pressure;
  std::vector<Gpu> gpus;
  std::vector<WrongGpu> wrong_gpus;
  std::vector<Event> events;
  std::vector<Mark> marks;
  std::vector<Finding> findings;
  std::optional<StacksSummary> stacks;
  std::optional<ArraySummary> array_summary;  // Only when the array was asked for, by its id.
  std::optional<WallTime> submitted;
  bool never_started = false;  // It was cancelled or refused while it waited.
  std::optional<std::string> waits_because;
  std::vector<TaskGroup> task_states;  // Of a submitted array as a whole.
  std::optional<Allocation> slurm;
  std::optional<JobBill> charged;  // Only when it was asked for.
  bool from_view = false;          // So a job that seems to run may have ended since its last scrape.

  /// With those that only Slurm's accounting knows.
  [[nodiscard]] std::size_t gpu_count() const {
    return std::max(gpus.size(), static_cast<std::size_t>(slurm ? slurm->gpus.value_or(0) : 0));
  }
};

}  // namespace gpuyard
