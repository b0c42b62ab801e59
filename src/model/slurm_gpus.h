#pragma once

#include "base/json.h"
#include "model/gpu.h"

namespace gpuyard {

/// Whether the kernel keeps a job from the GPUs that Slurm gave to others: ConstrainDevices.
enum class Confinement { kUnknown, kConfined, kOpen };

/// What Slurm's files say that its GPU indices stand for on one node.
struct GpuNumbering {
  struct Entry {
    std::string file;  // The one that tells it from the other entries.
    std::string uuid;  // Empty if the driver lists no such GPU.
    bool operator==(const Entry&) const = default;
  };

  std::vector<Entry> gpus;          // By Slurm's index.
  std::vector<std::string> doubts;  // Why Slurm may number them otherwise.
  Confinement confinement = Confinement::kUnknown;
  bool operator==(const GpuNumbering&) const = default;
};

/// A job has shown that one of Slurm's indices is another GPU than the numbering says.
struct GpuCorrection {
  std::size_t index = 0;
  std::string uuid;
  std::string evidence;
};

void describe(Json& json, GpuCorrection& correction);

/// The device files that a process must open to use a GPU: its card's, and then a MIG instance's two capabilities.
/// None if the driver has not told the card's minor.
std::vector<std::string> device_files(const GpuIdentity& gpu, std::span<const GpuIdentity> all);

std::vector<GpuIdentity> identities_of(std::span<const Gpu> gpus);

/// `GPU 2:1`
std::string gpu_title(const GpuIdentity& gpu);

}  // namespace gpuyard
