#pragma once

#include <span>

#include "model/job.h"

namespace gpuyard {

/// A process that keeps an environment alive, and whose later children belong to it.
struct Holder {
  ProcessId process;
  std::uint64_t since_ticks = 0;
  bool wrapper = false;               // It is `gpuyard run` itself, whose own use is not the job's.
  std::optional<std::string> kernel;  // The id of the Jupyter kernel that it is.
};

/// An owner's word that a container is about to be theirs. It goes to the first one that has it among its variables.
struct ContainerTicket {
  std::string secret;
  std::uint64_t issued_ticks = 0;
  std::string container;       // Empty until one has shown it.
  std::string named_id;        // What a daemon that cannot read its variables goes by.
  bool awaits_holder = false;  // The container's first process is to keep the environment alive.
};

/// What decides which processes are an environment's.
struct Claim {
  JobKey job{};
  std::string_view id;
  Uid owner{};
  std::span<const Holder> holders;
  std::span<const ProcessId> leavers;  // They have deactivated, whatever their ancestors or first variables say.
  std::span<const ContainerTicket> tickets;
};

struct Member {
  ProcessId process;
  JobKey job{};
};

using Members = std::unordered_map<Pid, Member>;

/// A process in a container belongs to the environment whose ticket that has, whatever its user.
/// Any other process of the owner's belongs to the environment of its nearest ancestor that is a holder; failing that,
/// to the one that it or its nearest ancestor names in its variables or belonged to before.
Members assign_members(const Processes& processes, std::span<const Claim> claims, const Members& before);

}  // namespace gpuyard
