#pragma once

#include "model/job.h"

// What a job is charged for its GPUs. docs/reference/measuring.md has the definitions.

namespace gpuyard {

/// Time on one whole card. Whole numbers, so that what was added to a sum can be taken out of it without a trace.
struct GpuTime {
  Duration used{};
  Duration idle{};
  Duration unmeasured{};
  std::int64_t millijoules = 0;

  [[nodiscard]] Duration allocated() const { return used + idle + unmeasured; }
  void add(const GpuTime& more, int times = 1);
  bool operator==(const GpuTime&) const = default;
};

/// Coarser than a Duration, which a large cluster's years would overflow.
using CoreTime = std::chrono::milliseconds;

/// The allocated time of one model of GPU.
struct ModelTime {
  std::string model;  // Empty if it is not known.
  Duration time{};
  bool operator==(const ModelTime&) const = default;
};

/// The sum of any number of jobs over some time.
struct Tally {
  struct Cause {
    std::string code;
    std::int64_t jobs = 0;
    Duration at_stake{};
    bool operator==(const Cause&) const = default;
  };

  std::int64_t jobs = 0;
  std::int64_t simulated_jobs = 0;
  GpuTime time;
  std::vector<Cause> causes;
  Duration failed{};  // The allocated time of jobs that failed.
  CoreTime core_time{};
  std::vector<ModelTime> models;

  void add(const Cause& more, int times = 1);
  void add(const ModelTime& more, int times = 1);
  void add(const Tally& more, int times = 1);
  bool operator==(const Tally&) const = default;
};

/// From `from` up to, but without, `to`.
struct Period {
  WallTime from;
  WallTime to;

  [[nodiscard]] Duration length() const { return to - from; }
  [[nodiscard]] Duration overlap(Period other) const {
    return std::max(Duration{}, std::min(to, other.to) - std::max(from, other.from));
  }
};

/// Of a job's part on one node.
struct PartCharge {
  /// Spread evenly from the end of the one before.
  struct Slice {
    WallTime end;
    GpuTime time;
  };

  struct Cause {
    std::string code;
    Period period;
    Duration at_stake{};
  };

  /// What a bill needs besides the slices. It is spread over the part's time as they are.
  struct Details {
    bool failed = false;
    CoreTime core_time{};
    std::vector<ModelTime> models;
  };

  JobKey key{};
  Period period;
  bool simulated = false;
  std::vector<Slice> slices;
  std::vector<Cause> causes;
  Details details;

  [[nodiscard]] GpuTime within(Period range) const;
};

/// Of a whole job.
struct Charge {
  /// Tallies of neighbouring periods add up if only the first counts the jobs that were under way when it began.
  enum class Counting { kBeginnings, kAlsoUnderWay };

  std::string cluster;
  std::string id;
  std::string user;
  std::string partition;
  std::string account;
  std::vector<PartCharge> parts;

  [[nodiscard]] Period period() const;
  [[nodiscard]] Tally within(Period range, Counting counting = Counting::kAlsoUnderWay) const;
};

/// A job's hold of a GPU that others could hold as well.
struct Tenancy {
  JobKey job{};
  std::string uuid;
  Period period;
  Bytes fraction;  // Zero where none was stated.
};

}  // namespace gpuyard
