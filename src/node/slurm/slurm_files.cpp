#include "node/slurm/slurm_files.h"

#include "base/text.h"
#include "formats/gres_order.h"

namespace gpuyard {

SlurmSite read_slurm_site(const PrologRecords& records, const std::string& hint) {
  if (auto site = SlurmSite::read(records.slurmd().value_or(SlurmdRecord{}).conf)) return std::move(*site);
  return SlurmSite::read(find_slurm_conf(hint).value_or("")).value_or(SlurmSite{});
}

SlurmFiles::SlurmFiles(const EventLoop& loop, PrologRecords records)
    : records_(std::move(records)),
      thread_(loop),
      slurmd_(records_.slurmd()),
      contents_(read(records_, slurmd_)),
      read_at_(loop.now()) {}

SlurmFiles::Contents SlurmFiles::read(const PrologRecords& records, std::optional<SlurmdRecord> slurmd) {
  Contents contents{std::move(slurmd), read_slurm_site(records)};
  contents.site.learn_version();
  return contents;
}

void SlurmFiles::refresh(Instant now, Duration age) {
  const std::optional<SlurmdRecord> before = std::exchange(slurmd_, records_.slurmd());
  if (before == slurmd_ && (now - read_at_ < age || thread_.backlog() > 0)) return;
  read_at_ = now;
  thread_.run([records = records_, slurmd = slurmd_] { return read(records, slurmd); },
              [this](Contents contents) {
                // A file system that is away for a while has not changed what slurmd knows.
                if (contents.site.path.empty()) contents.site = std::move(contents_.site);
                contents_ = std::move(contents);
              });
}

std::string SlurmFiles::cluster() const {
  // Slurm itself uses the name in lower case.
  const std::string name = lower_case(site().slurm.value("ClusterName"));
  return name.empty() ? "slurm" : valid_utf8(name);
}

SlurmFiles::NodeFacts& SlurmFiles::facts_of(const std::string& node) {
  const auto [place, is_new] = contents_.nodes.try_emplace(node);
  if (is_new) {
    place->second.name = site().node_name(node, contents_.slurmd.value_or(SlurmdRecord{}).node);
    place->second.cpus = site().cpu_layout(place->second.name);
  }
  return place->second;
}

const GpuNumbering& SlurmFiles::numbering_of(const std::string& node, std::span<const Gpu> gpus) {
  NodeFacts& facts = facts_of(node);
  if (!facts.numbered || !std::ranges::equal(*facts.numbered, gpus, {}, {}, &Gpu::identity)) {
    facts.numbered = identities_of(gpus);
    facts.numbering = number_gpus(site(), facts.name, *facts.numbered);
  }
  return facts.numbering;
}

}  // namespace gpuyard
