#pragma once

#include "formats/slurm_config.h"
#include "model/slurm_gpus.h"

namespace gpuyard {

/// 23.02.6 is {23, 2, 6}.
using SlurmVersion = std::array<int, 3>;

/// From what `slurmd -V` prints.
std::optional<SlurmVersion> parse_slurm_version(std::string_view text);

/// Slurm's configuration, as far as this machine can read it.
struct SlurmSite {
  std::string path;  // Of slurm.conf. Empty if there is none.
  SlurmConfig slurm;
  SlurmConfig gres;
  SlurmConfig cgroup;
  std::optional<SlurmVersion> version;

  /// Without the version. Nothing if slurm.conf cannot be read.
  static std::optional<SlurmSite> read(const std::string& path);

  /// Only if it can matter, which is under AutoDetect. Asks the slurmd that is installed, and not the controller.
  void learn_version();

  /// The name that slurm.conf has for a node or a host, which may be `localhost`. Failing that, the name as given.
  /// `told` is what slurmd calls itself, if that is known.
  [[nodiscard]] std::string node_name(const std::string& node_or_host, const std::string& told = "") const;
  /// The node's line of slurm.conf, followed by what it inherits from `NodeName=DEFAULT`.
  [[nodiscard]] std::optional<SlurmConfig::Line> node_line(std::string_view node) const;
  [[nodiscard]] Confinement confinement() const;
  [[nodiscard]] CpuLayout cpu_layout(std::string_view node) const;
  /// Whether Slurm shows each user only their own jobs: PrivateData.
  [[nodiscard]] bool hides_jobs() const;
};

}  // namespace gpuyard
