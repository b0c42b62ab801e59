#pragma once

#include "base/worker.h"
#include "daemon/event_loop.h"
#include "formats/slurm_config.h"

namespace gpuyard {

/// Slurm's name for this node, if slurm.conf tells.
std::optional<std::string> find_slurm_node();

/// What slurm.conf and gres.conf say of this node. They are often on a network file system, so after the start they
/// are read off the loop.
class SlurmFiles {
 public:
  explicit SlurmFiles(EventLoop loop);

  /// Slurm may have been installed or reconfigured since.
  void refresh();
  [[nodiscard]] const std::string& cluster() const { return contents_.cluster; }
  const GresMinors& gres_of(const std::string& node);

 private:
  struct Contents {
    std::string cluster = "slurm";
    SlurmConfig gres;
    std::map<std::string, GresMinors> minors;
  };

  static Contents read();

  EventLoop loop_;
  Worker worker_;
  Contents contents_;
};

}  // namespace gpuyard
