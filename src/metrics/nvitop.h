#pragma once

#include <unordered_map>

#include "metrics/family.h"
#include "model/gpu.h"
#include "model/host_readings.h"

// nvitop-exporter's families, under its names, labels and units. docs/reference/metrics.md tells where they differ.

namespace gpuyard {

/// What /proc shows of a process that the driver lists.
struct ListedProcess {
  std::string user;
  std::string name;
  std::optional<char> state;  // As in /proc/PID/stat. Absent once it has gone.
  std::optional<Duration> age;
  std::optional<double> cores;  // With those of its descendants that are on no GPU themselves.
  std::optional<Bytes> resident;
};

using ListedProcesses = std::unordered_map<Pid, ListedProcess>;

struct NvitopScene {
  std::string_view hostname;
  HostReadings host;
  std::optional<double> cpu_percent;
  std::span<const FileSystem> file_systems;
  const DriverView* driver = nullptr;
  ListedProcesses processes;
};

void write_nvitop_host_families(const NvitopScene& scene, Exposition& page);
void write_nvitop_gpu_families(const NvitopScene& scene, Exposition& page);
std::vector<FamilyGroup> nvitop_host_family_groups();
std::vector<FamilyGroup> nvitop_gpu_family_groups();

constexpr Value in_mebibytes(Value bytes) { return scaled(bytes, 1 / (1_MiB).real()); }
/// To one decimal, as nvitop gives it. A part of nothing is 0.
Value percent_of(Bytes part, Bytes whole);

}  // namespace gpuyard
