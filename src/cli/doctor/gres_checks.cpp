#include "cli/doctor/gres_checks.h"

#include "base/file.h"
#include "base/text.h"
#include "formats/gres_order.h"

namespace gpuyard {
namespace {

std::string title_among(const std::string& uuid, std::span<const GpuIdentity> gpus) {
  const auto gpu = std::ranges::find(gpus, uuid, &GpuIdentity::uuid);
  return uuid.empty() || gpu == gpus.end() ? "no GPU that the driver lists" : gpu_title(*gpu);
}

std::vector<std::string> numbering_rows(const GpuNumbering& numbering, std::span<const GpuIdentity> gpus) {
  std::vector<std::string> rows;
  for (const GpuNumbering::Entry& entry : numbering.gpus) {
    std::string row = fmt::format("Slurm's GPU {} is {}", rows.size(), entry.file.empty() ? "unknown" : entry.file);
    if (!gpus.empty()) row += ", which is " + title_among(entry.uuid, gpus);
    rows.push_back(std::move(row));
  }
  return rows;
}

Check numbering_check(const SlurmSite& site, const std::string& node, const GpuNumbering& numbering,
                      std::span<const GpuIdentity> gpus) {
  const std::string detection = gpu_detection(site.gres, node);
  Check check{Check::Verdict::kFine, "gres",
              fmt::format("gres.conf gives this node {}", counted(numbering.gpus.size(), "GPU"))};
  std::vector<std::string> doubts = numbering.doubts;
  if (gpus.empty()) {
    doubts.emplace_back(detection.empty()
                            ? "no daemon is running to say which GPUs those files are"
                            : "AutoDetect orders them, and no daemon is running to say what the driver finds");
  }
  if (!doubts.empty()) {
    check.verdict = Check::Verdict::kAdvice;
    check.finding =
        fmt::format("{} is in doubt: {}",
                    numbering.doubts.empty() && !numbering.gpus.empty() ? check.finding + ", but their numbering"
                                                                        : "Slurm's numbering of this node's GPUs",
                    join(doubts, "; "));
  }
  if (!gpus.empty() && std::ranges::count(numbering.gpus, "", &GpuNumbering::Entry::uuid) > 0) {
    check.verdict = Check::Verdict::kFault;
    check.finding += ". A job that gets one which the driver does not list is charged nothing for it";
  }
  check.details = numbering_rows(numbering, gpus);
  return check;
}

/// Without it, CUDA is given Slurm's indices and reads them as its own.
void check_confinement(const SlurmSite& site, const GpuNumbering& numbering, std::vector<GpuIdentity> gpus,
                       Checks& checks) {
  if (numbering.confinement != Confinement::kOpen) return;
  std::erase_if(gpus, [](const GpuIdentity& gpu) { return gpu.partitioned; });
  gpus.resize(std::min(gpus.size(), numbering.gpus.size()));
  const bool has_mig = std::ranges::any_of(gpus, [](const GpuIdentity& gpu) { return gpu.mig.has_value(); });
  if (has_mig || std::ranges::equal(gpus, std::span{numbering.gpus}.first(gpus.size()), {}, &GpuIdentity::uuid,
                                    &GpuNumbering::Entry::uuid))
    return;
  checks.push_back({Check::Verdict::kAdvice,
                    "gres",
                    "jobs can open every GPU, and CUDA numbers them differently from Slurm, so jobs run on other GPUs "
                    "than these. gpuyard learns which only once a job uses one",
                    parent_folder(site.path) + "/cgroup.conf",
                    {"ConstrainDevices=yes"}});
}

}  // namespace

void check_gres(const SlurmSite& site, const std::string& node, const std::optional<SlurmNotice>& daemon,
                Checks& checks) {
  std::vector<GpuIdentity> gpus;
  if (daemon) gpus.assign(daemon->gpus.begin(), daemon->gpus.end());
  const GpuNumbering numbering = number_gpus(site, node, gpus);
  if (numbering.gpus.empty() && gpus.empty() && gpu_detection(site.gres, node).empty()) return;
  if (numbering.gpus.empty() && numbering.doubts.empty() && !gpus.empty()) {
    checks.push_back({Check::Verdict::kAdvice, "gres",
                      fmt::format("slurm.conf and gres.conf give {} no GPU, so its jobs are charged those that they "
                                  "use, and none that they leave idle",
                                  quote(node))});
    return;
  }
  Check check = numbering_check(site, node, numbering, gpus);
  if (site.gres.lines().empty() && site.gres.unread().empty()) {
    check.file = parent_folder(site.path) + "/gres.conf";
    check.lines = {"AutoDetect=nvml"};
  }
  if (daemon && !daemon->corrections.empty()) {
    check.verdict = Check::Verdict::kFault;
    check.finding =
        "jobs have other GPUs than Slurm's files say, and are charged those that they have. If the files "
        "have changed, restart slurmd";
    for (const GpuCorrection& correction : daemon->corrections) {
      check.details.push_back(fmt::format("but Slurm's GPU {} has turned out to be {}: {}", correction.index,
                                          title_among(correction.uuid, gpus), correction.evidence));
    }
  }
  checks.push_back(std::move(check));
  check_confinement(site, numbering, gpus, checks);
}

}  // namespace gpuyard
