#pragma once

#include <array>
#include <cstdint>

#include "base/file.h"
#include "model/wall.h"

// The kernel's side of the wall: a BPF program that a cgroup runs whenever a process opens a device, and its one map.

namespace gpuyard {

constexpr int kFirstControlMinor = 254;  // From here on the files are the driver's, and no card's.

/// The map, which the daemon has in its own memory. So changing it takes neither a system call nor a capability.
struct FilterTable {
  static constexpr std::size_t kMostPasses = 2048;

  /// Admits the keys from `first` up to, but not including, `first + count`.
  struct Slot {
    std::uint64_t first;
    std::uint64_t count;
  };

  std::uint64_t holds_until;           // Nanoseconds of CLOCK_MONOTONIC. From then on the program admits everybody.
  std::array<std::uint8_t, 256> shut;  // By minor.
  std::array<Slot, kMostPasses> slots;
};

/// What the program looks for in the slots, for a process with this uid, PID or cgroup id.
std::uint64_t filter_key(WallPass::By by, std::optional<int> minor, std::uint32_t id);

/// The filter is in force for as long as any process has `link` open. With an empty table it admits everybody.
struct LoadedFilter {
  UniqueFd link;
  UniqueFd table;
  std::string cgroup;
  bool knows_processes = false;  // Linux tells a device filter the PID from 6.1 on.
};

/// Where cgroup v2 is mounted.
Result<std::string> cgroup_v2_root();

/// Needs CAP_BPF and CAP_NET_ADMIN. Without `cgroup`, it covers the whole machine.
Result<LoadedFilter> load_filter(const std::optional<std::string>& cgroup);

}  // namespace gpuyard
