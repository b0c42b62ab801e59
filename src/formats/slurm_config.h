#pragma once

#include "model/slurm.h"

namespace gpuyard {

/// One of Slurm's configuration files: lines of `Key=value` pairs, whose keys are read in any letter case.
class SlurmConfig {
 public:
  using Line = std::vector<std::pair<std::string, std::string>>;  // Keys are in lower case.

  /// Follows `Include`. Nothing if the file cannot be read.
  static std::optional<SlurmConfig> read(const std::string& path);
  /// For a file that a site need not have. `cluster` is for the `%c` of an `Include`.
  static SlurmConfig read_optional(const std::string& path, const std::string& cluster);
  static SlurmConfig parse(std::string_view text, const std::string& folder = ".");

  /// Every value of this key. Several settings may share a line.
  [[nodiscard]] std::vector<std::string> all(std::string_view key) const;
  /// The last of those, or empty.
  [[nodiscard]] std::string value(std::string_view key) const;
  [[nodiscard]] const std::vector<Line>& lines() const { return lines_; }
  /// The files whose lines are missing.
  [[nodiscard]] const std::vector<std::string>& unread() const { return unread_; }

 private:
  void add(std::string_view text, const std::string& folder, int depth);
  void include(std::string name, const std::string& folder, int depth);

  std::vector<Line> lines_;
  std::vector<std::string> unread_;
  std::string cluster_;
};

/// The first value of a key, which is in lower case, or empty.
std::string value_in(const SlurmConfig::Line& line, std::string_view key);

/// Where this node's slurm.conf is, with gres.conf and cgroup.conf beside it. A configless node keeps a copy.
/// `hint` comes after SLURM_CONF and before the usual places.
std::optional<std::string> find_slurm_conf(const std::string& hint = "");

/// Slurm's name for the node on this host. Nothing if the host has none in slurm.conf, or several.
std::optional<std::string> node_on_host(const SlurmConfig& slurm, std::string_view host);

}  // namespace gpuyard
