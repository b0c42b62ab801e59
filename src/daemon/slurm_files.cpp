#include "daemon/slurm_files.h"

#include "base/file.h"
#include "base/host.h"
#include "base/text.h"

namespace gpuyard {

std::optional<std::string> find_slurm_node() {
  const auto path = find_slurm_conf();
  return path ? node_on_host(SlurmConfig::read(*path).value_or(SlurmConfig{}), host_name()) : std::nullopt;
}

SlurmFiles::SlurmFiles(EventLoop loop) : loop_(std::move(loop)), contents_(read()) {}

SlurmFiles::Contents SlurmFiles::read() {
  Contents contents;
  const auto path = find_slurm_conf();
  if (!path) return contents;
  // Slurm itself uses the name in lower case.
  const std::string name = lower_case(SlurmConfig::read(*path).value_or(SlurmConfig{}).value("ClusterName"));
  if (!name.empty()) contents.cluster = valid_utf8(name);
  contents.gres = SlurmConfig::read(parent_folder(*path) + "/gres.conf").value_or(SlurmConfig{});
  return contents;
}

void SlurmFiles::refresh() {
  if (worker_.backlog() > 0) return;
  worker_.post([this, loop = loop_] { loop.post([this, contents = read()] { contents_ = contents; }); });
}

const GresMinors& SlurmFiles::gres_of(const std::string& node) {
  const auto [place, is_new] = contents_.minors.try_emplace(node);
  if (is_new) place->second = gres_minors(contents_.gres, node);
  return place->second;
}

}  // namespace gpuyard
