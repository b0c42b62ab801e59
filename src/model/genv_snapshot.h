#pragma once

#include "model/sharing.h"

// A machine as Genv describes it, whether that machine runs Genv or gpuyard.

namespace gpuyard {

struct GenvEnvironment {
  std::string eid;
  Uid uid{};
  WallTime creation;
  std::optional<std::string> username;
  EnvironmentConfig config;
  std::vector<Pid> pids;
  std::vector<std::string> kernel_ids;
};

struct GenvAttachment {
  std::string eid;
  std::optional<std::string> gpu_memory;  // Absent for the whole card.
  WallTime time;
};

struct GenvDevice {
  int index = 0;
  std::optional<Bytes> total_memory;
  std::vector<GenvAttachment> attachments;
};

struct GenvProcess {
  struct Use {
    int index = 0;
    std::optional<Bytes> gpu_memory;
  };

  Pid pid{};
  std::vector<Use> used_gpu_memory;
  std::optional<std::string> eid;
};

struct GenvSnapshot {
  std::vector<GenvProcess> processes;
  std::vector<GenvEnvironment> envs;
  std::vector<GenvDevice> devices;
};

/// Keeps to what Genv can read. It knows whole cards only, so a MIG instance is a fraction of its card. Its eids are
/// unique on a machine, so an environment whose eid an older one has goes by its job's id. Display servers are left
/// out, or Genv's `remote enforce` would take them for intruders.
GenvSnapshot genv_snapshot(const Sharing& sharing);

/// A size that Genv can read: `typed` if that is one, or else the same bytes in the largest unit that divides them.
std::string genv_size_text(const std::string& typed);

/// Absent if the owner's uid has no name.
std::optional<std::string> user_name(const EnvironmentStatus& environment);

}  // namespace gpuyard
