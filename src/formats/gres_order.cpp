// Slurm's rules are in its gres.c (_merge_gres) and gres_gpu.c (_merge_system_gres_conf), and are the same from 22.05
// to 26.05 but for the place of MIG instances.

#include "formats/gres_order.h"

#include "base/text.h"

namespace gpuyard {
namespace {

constexpr std::size_t kMostGres = 1024;
// Until this version, a MIG instance was sorted by its slot as if that were a place on the bus.
constexpr SlurmVersion kMigComesLast{23, 2, 7};

/// One GPU of gres.conf or slurm.conf, or one that AutoDetect finds.
struct GresGpu {
  std::string type;
  std::vector<std::string> files;
  std::optional<int> link;  // The place of -1 in its Links, which stands for its place on the bus.
  std::string uuid;
};

using GresGpus = std::vector<GresGpu>;

bool is_for_node(const SlurmConfig::Line& line, std::string_view node) {
  const std::string nodes = value_in(line, "nodename");
  return nodes.empty() || std::ranges::count(expand_ranges(nodes), node) > 0;
}

GresGpus gpus_in_gres_conf(const SlurmConfig& gres, std::string_view node) {
  GresGpus gpus;
  for (const SlurmConfig::Line& line : gres.lines()) {
    if (lower_case(value_in(line, "name")) != "gpu" || !is_for_node(line, node)) continue;
    GresGpu gpu{.type = lower_case(value_in(line, "type")),
                .files = expand_ranges(value_in(line, "multiplefiles"), kMostGres)};
    const std::vector<std::string> links = expand_ranges(value_in(line, "links"), kMostGres);
    if (const auto own = std::ranges::find(links, "-1"); own != links.end())
      gpu.link = static_cast<int>(own - links.begin());
    if (!gpu.files.empty()) gpus.push_back(gpu);
    for (const std::string& file : expand_ranges(value_in(line, "file"), kMostGres)) {
      gpu.files = {file};
      gpus.push_back(gpu);
    }
    if (gpus.size() >= kMostGres) break;
  }
  return gpus;
}

struct TypeCount {
  std::string type;
  std::size_t count = 0;
};

/// From `gpu:a100:2(S:0),shard:8,gpu:t4`, in the order in which each type first appears.
std::vector<TypeCount> gpus_in_node_line(const std::string& list) {
  std::vector<TypeCount> counts;
  for (const std::string_view item : split(list, ',')) {
    std::vector<std::string_view> words = split(item.substr(0, item.find('(')), ':');
    if (words.empty() || words.front() != "gpu") continue;
    const auto count = to_number<std::uint16_t>(words.back());
    if (count) words.pop_back();
    std::erase(words, "no_consume");
    const std::string type = words.size() > 1 ? lower_case(words[1]) : "";
    auto known = std::ranges::find(counts, type, &TypeCount::type);
    if (known == counts.end()) known = counts.insert(known, {type});
    known->count += count.value_or(1);
  }
  // Beside a type, a count without one is passed over.
  if (counts.size() > 1) std::erase_if(counts, [](const TypeCount& some) { return some.type.empty(); });
  return counts;
}

/// slurm.conf decides which GPUs there are, type by type. gres.conf gives files to as many as it can.
GresGpus take_by_type(const std::vector<TypeCount>& counts, GresGpus listed) {
  GresGpus gpus;
  for (const TypeCount& wanted : counts) {
    for (std::size_t taken = 0; taken < wanted.count && gpus.size() < kMostGres; ++taken) {
      const auto next = wanted.type.empty() ? listed.begin() : std::ranges::find(listed, wanted.type, &GresGpu::type);
      gpus.push_back(next == listed.end() ? GresGpu{} : *next);
      gpus.back().type = wanted.type;
      if (next != listed.end()) listed.erase(next);
    }
  }
  return gpus;
}

/// Sorts nvidia2 before nvidia10, and a GPU without a file last.
auto file_order(const GresGpu& gpu) {
  std::vector<std::pair<std::size_t, std::string_view>> files;
  files.reserve(gpu.files.size());
  for (const std::string& file : gpu.files) files.emplace_back(file.size(), file);
  return std::pair{files.empty(), files};
}

/// `NVIDIA A100-SXM4-40GB MIG 1g.5gb` is `nvidia_a100_1g.5gb`.
std::string detected_type(const GpuIdentity& gpu) {
  std::string type = lower_case(gpu.name);
  std::ranges::replace(type, ' ', '_');
  constexpr std::string_view kMig = "_mig";
  const std::size_t mig = gpu.mig ? type.find(kMig) : std::string::npos;
  return mig == std::string::npos ? type
                                  : type.substr(0, std::min(mig, type.find('-'))) + type.substr(mig + kMig.size());
}

GresGpus detected_gpus(std::span<const GpuIdentity> gpus, bool by_nvml, bool mig_comes_last) {
  GresGpus found;
  for (const GpuIdentity& gpu : gpus) {
    const bool has_instances =
        !gpu.mig && std::ranges::count(gpus, gpu.index, &GpuIdentity::index) > 1 && gpu.partitioned;
    // Without NVML, Slurm knows neither MIG nor the order on the bus.
    if (by_nvml ? has_instances : gpu.mig.has_value()) continue;
    found.push_back({detected_type(gpu), device_files(gpu, gpus), std::nullopt, gpu.partitioned ? "" : gpu.uuid});
    if (by_nvml && !gpu.mig) found.back().link = gpu.index;
    if (gpu.mig && !mig_comes_last) found.back().link = gpu.mig->slot;
  }
  return found;
}

/// A detected GPU takes the longest configured type that is a part of its name, while any of that type are left.
void shorten_types(GresGpus& detected, GresGpus configured) {
  const auto longest_first = [](const GresGpu& gpu) {
    return std::tuple{-std::ssize(gpu.type), std::string_view{gpu.type}, file_order(gpu)};
  };
  std::ranges::stable_sort(detected, {}, longest_first);
  std::ranges::stable_sort(configured, {}, longest_first);
  for (GresGpu& gpu : detected) {
    const auto part = std::ranges::find_if(configured, [&](const GresGpu& named) {
      return !named.type.empty() && gpu.type.find(named.type) != std::string::npos;
    });
    if (part == configured.end()) continue;
    gpu.type = part->type;
    configured.erase(part);
  }
}

/// Only configured GPUs count. Those that match a detected one come first, in the order of the bus.
GresGpus merge_with_detected(GresGpus configured, GresGpus detected) {
  shorten_types(detected, configured);
  std::ranges::stable_sort(configured, {}, file_order);
  std::ranges::stable_sort(detected, {}, file_order);
  GresGpus gpus;
  for (const GresGpu& named : configured) {
    const auto match = std::ranges::find_if(detected, [&](const GresGpu& gpu) {
      return (named.type.empty() || named.type == gpu.type) && (named.files.empty() || named.files == gpu.files);
    });
    if (match != detected.end()) {
      gpus.push_back(*match);
      detected.erase(match);
    } else if (!named.files.empty()) {
      gpus.push_back(named);
    }
  }
  std::ranges::stable_sort(gpus, {},
                           [](const GresGpu& gpu) { return std::tuple{!gpu.link, gpu.link, file_order(gpu)}; });
  return gpus;
}

std::optional<int> capability_in(const std::string& file) {
  constexpr std::string_view kName = "/nvidia-cap";
  const std::size_t name = file.rfind(kName);
  return name == std::string::npos ? std::nullopt : to_number<int>(file.substr(name + kName.size()));
}

bool is_taken(const GresGpus& listed, const GpuIdentity& gpu) {
  return gpu.uuid.empty() || gpu.partitioned || std::ranges::count(listed, gpu.uuid, &GresGpu::uuid) > 0;
}

/// By a card's device file, or by the capability of a compute instance or else of its GPU instance.
void match_by_files(GresGpus& listed, std::span<const GpuIdentity> gpus) {
  for (const std::size_t from_end : {1U, 2U}) {
    for (const GpuIdentity& gpu : gpus) {
      const std::vector<std::string> files = device_files(gpu, gpus);
      if (files.size() < from_end || is_taken(listed, gpu)) continue;
      const std::string& own = files[files.size() - from_end];
      const auto entry = std::ranges::find_if(
          listed, [&](const GresGpu& named) { return named.uuid.empty() && std::ranges::count(named.files, own) > 0; });
      if (entry != listed.end()) entry->uuid = gpu.uuid;
    }
  }
}

/// For capabilities that are no instance's, as after MIG has been set up anew. True if it has made a guess.
bool guess_instances(GresGpus& listed, std::span<const GpuIdentity> gpus) {
  bool guessed = false;
  for (GresGpu& named : listed) {
    if (!named.uuid.empty()) continue;
    const bool names_no_card =
        std::ranges::all_of(named.files, [](const std::string& file) { return capability_in(file).has_value(); });
    const auto instance = std::ranges::find_if(gpus, [&](const GpuIdentity& gpu) {
      if (!gpu.mig || is_taken(listed, gpu)) return false;
      const std::vector<std::string> files = device_files(gpu, gpus);
      return names_no_card || (!files.empty() && std::ranges::count(named.files, files.front()) > 0);
    });
    if (instance == gpus.end()) continue;
    named.uuid = instance->uuid;
    guessed = true;
  }
  return guessed;
}

GresGpus in_drivers_order(std::span<const GpuIdentity> gpus) {
  GresGpus listed;
  for (const GpuIdentity& gpu : gpus) {
    if (!gpu.partitioned) listed.push_back({.files = device_files(gpu, gpus), .uuid = gpu.uuid});
  }
  return listed;
}

GresGpus in_slurms_order(const SlurmSite& site, const std::string& node, std::span<const GpuIdentity> gpus,
                         std::vector<std::string>& doubts) {
  const auto line = site.node_line(node);
  const std::string detection = gpu_detection(site.gres, node);
  GresGpus listed = gpus_in_gres_conf(site.gres, node);
  if (line) {
    listed = take_by_type(gpus_in_node_line(value_in(*line, "gres")), std::move(listed));
    if (listed.empty()) return {};
  } else {
    doubts.push_back(
        fmt::format("slurm.conf has no node {}, whose Gres= would choose and order the GPUs", quote(node)));
    if (listed.empty() && !detection.empty()) listed.resize(std::min(gpus.size(), kMostGres));
  }
  if (!detection.empty()) {
    const auto merged = [&](bool mig_comes_last) {
      return merge_with_detected(listed, detected_gpus(gpus, detection != "nvidia", mig_comes_last));
    };
    if (!site.version && !std::ranges::equal(merged(true), merged(false), {}, &GresGpu::files, &GresGpu::files))
      doubts.emplace_back("the place of MIG instances depends on Slurm's version, and `slurmd -V` did not tell it");
    return merged(!site.version || *site.version >= kMigComesLast);
  }
  std::erase_if(listed, [](const GresGpu& gpu) { return gpu.files.empty(); });
  if (!listed.empty()) return listed;
  doubts.emplace_back("gres.conf names no device file for this node, so the driver's order is assumed");
  return in_drivers_order(gpus);
}

}  // namespace

std::string gpu_detection(const SlurmConfig& gres, std::string_view node) {
  std::string detection;
  for (const SlurmConfig::Line& line : gres.lines()) {
    const std::string mode = lower_case(value_in(line, "autodetect"));
    // A node's own line overrides the general one.
    if (!mode.empty() && is_for_node(line, node) && (detection.empty() || !value_in(line, "nodename").empty()))
      detection = mode;
  }
  // `full` tries NVML first.
  return detection == "nvml" || detection == "nvidia" || detection == "full" ? detection : "";
}

GpuNumbering number_gpus(const SlurmSite& site, const std::string& node, std::span<const GpuIdentity> gpus) {
  GpuNumbering numbering{.confinement = site.confinement()};
  for (const SlurmConfig* config : {&site.slurm, &site.gres}) {
    for (const std::string& path : config->unread()) numbering.doubts.push_back(quote(path) + " cannot be read");
  }
  if (site.path.empty()) numbering.doubts.emplace_back("there is no slurm.conf, so the driver's order is assumed");
  GresGpus listed = site.path.empty() ? in_drivers_order(gpus) : in_slurms_order(site, node, gpus, numbering.doubts);
  match_by_files(listed, gpus);
  if (guess_instances(listed, gpus))
    numbering.doubts.emplace_back("gres.conf does not name the MIG instances' own capabilities, so they go by order");
  for (const GresGpu& gpu : listed) numbering.gpus.push_back({gpu.files.empty() ? "" : gpu.files.back(), gpu.uuid});
  return numbering;
}

}  // namespace gpuyard
