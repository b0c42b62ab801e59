#pragma once

#include "api/prolog_records.h"
#include "formats/slurm_site.h"
#include "server/background.h"

namespace gpuyard {

/// The configuration that this node's slurmd has, by the Prolog's word if there is one. Empty if there is none.
SlurmSite read_slurm_site(const PrologRecords& records, const std::string& hint = "");

/// What Slurm's files say of this node. They are often on a network file system, so after the start they are read off
/// the loop.
class SlurmFiles {
 public:
  SlurmFiles(const EventLoop& loop, PrologRecords records);

  /// Slurm may have been installed or reconfigured. Reads again if the last reading is older than `age`, or the Prolog
  /// has named another slurm.conf.
  void refresh(Instant now, Duration age = 5min);
  /// Whether that other slurm.conf is still being read.
  [[nodiscard]] bool is_outdated() const { return contents_.slurmd != slurmd_; }

  [[nodiscard]] const SlurmSite& site() const { return contents_.site; }
  [[nodiscard]] std::string cluster() const;
  /// Slurm's name for what the daemon calls `node`.
  const std::string& slurm_name(const std::string& node) { return facts_of(node).name; }
  CpuLayout cpus_of(const std::string& node) { return facts_of(node).cpus; }
  const GpuNumbering& numbering_of(const std::string& node, std::span<const Gpu> gpus);

 private:
  struct NodeFacts {
    std::string name;
    CpuLayout cpus;
    std::optional<std::vector<GpuIdentity>> numbered;
    GpuNumbering numbering;
  };

  struct Contents {
    std::optional<SlurmdRecord> slurmd;
    SlurmSite site;
    std::map<std::string, NodeFacts> nodes;
  };

  static Contents read(const PrologRecords& records, std::optional<SlurmdRecord> slurmd);
  NodeFacts& facts_of(const std::string& node);

  PrologRecords records_;
  Background thread_;
  std::optional<SlurmdRecord> slurmd_;
  Contents contents_;
  Instant read_at_;
};

}  // namespace gpuyard
