#pragma once

#include "model/job.h"

namespace gpuyard {

/// Words a change of a Slurm job's allocation in the flags that the job itself used, since Slurm refuses some mixtures
/// of flags and ignores others. Each line stands between backticks, and replaces the job's flags of the same names.
/// For a job that Slurm is not known to have run, cores, RAM and nodes are plain amounts.
class SlurmFlags {
 public:
  struct Cores {
    std::string line;
    int per_node = 0;  // What the line gives.
  };

  /// Of a Slurm job of which nothing else is known.
  SlurmFlags() = default;
  explicit SlurmFlags(std::span<const JobPart> parts);

  /// `busiest` is the most that the job needs on one node.
  [[nodiscard]] std::string gpus(int count, int busiest) const;
  [[nodiscard]] std::string nodes(int count) const;
  /// These give nothing if no flag can move the allocation that way.
  [[nodiscard]] std::optional<Cores> fewer_cores(int per_node) const;
  [[nodiscard]] std::optional<Cores> more_cores(int per_node) const;
  [[nodiscard]] std::optional<std::string> ram(double bytes_per_node) const;
  [[nodiscard]] std::string time(Duration limit) const;
  [[nodiscard]] std::string line(std::string_view flags) const;

  [[nodiscard]] bool ram_follows_cores() const;

 private:
  /// New values of flags, and the allocation that they come to.
  struct Change {
    std::vector<std::string> flags;
    int nodes = 0;
    int cpus = 0;
    int gpus = 0;
  };

  [[nodiscard]] Change unchanged() const { return {{}, nodes_, cpus_, gpus_}; }
  [[nodiscard]] std::string on_each_node(const std::string& amount) const;
  [[nodiscard]] int tasks() const;
  [[nodiscard]] int cpus_for(int cores_per_node) const;
  [[nodiscard]] bool has_unasked_cpus() const;
  [[nodiscard]] std::string no_gpus() const;
  [[nodiscard]] Cores cores_in_general(int per_node) const;
  [[nodiscard]] Cores cores_of(Change change, std::string_view remark = "") const;
  void set_tasks(Change& change, int count) const;
  void set_gpus(Change& change, int count) const;
  void keep_ram(Change& change) const;

  std::optional<SlurmRequest> request_;
  bool is_slurms_ = true;
  bool is_heterogeneous_ = false;
  int nodes_ = 1;
  int gpus_ = 0;
  int cpus_ = 0;  // Slurm's, which may be several of the kernel's threads each.
  int threads_per_cpu_ = 1;
  // Of the node that has most.
  std::optional<double> ram_limit_;
  std::optional<double> ram_peak_;
};

}  // namespace gpuyard
