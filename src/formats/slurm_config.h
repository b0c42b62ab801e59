#pragma once

#include "model/slurm.h"

namespace gpuyard {

/// One of Slurm's configuration files: lines of `Key=value` pairs, whose keys are read in any letter case.
class SlurmConfig {
 public:
  using Line = std::vector<std::pair<std::string, std::string>>;  // Keys are in lower case.

  /// Follows `Include`. Nothing if the file cannot be read.
  static std::optional<SlurmConfig> read(const std::string& path);
  static SlurmConfig parse(std::string_view text, const std::string& folder = ".");

  /// Of each line that starts with this key.
  [[nodiscard]] std::vector<std::string> all(std::string_view key) const;
  /// The last of those, or empty.
  [[nodiscard]] std::string value(std::string_view key) const;
  [[nodiscard]] const std::vector<Line>& lines() const { return lines_; }

 private:
  void add(std::string_view text, const std::string& folder, int depth);

  std::vector<Line> lines_;
};

/// Where this node's slurm.conf is, with gres.conf and cgroup.conf beside it. A configless node keeps a copy.
std::optional<std::string> find_slurm_conf();

/// Slurm's name for the node on this host. Nothing if the host has none in slurm.conf, or several.
std::optional<std::string> node_on_host(const SlurmConfig& slurm, std::string_view host);

/// The node's GPUs in Slurm's order. Empty where Slurm asks the driver, and so has the driver's order.
GresMinors gres_minors(const SlurmConfig& gres, std::string_view node);

}  // namespace gpuyard
