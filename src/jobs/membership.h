#pragma once

#include <set>

#include "model/booking_change.h"

namespace gpuyard {

/// What a holder hands down to its children. It tells whose an orphan is that has yet to call exec, and so to show the
/// job's variables, or that has cleared them.
struct Birthmark {
  ProcessId holder;
  std::uint64_t since_ticks = 0;
  std::optional<std::uint64_t> until_ticks;  // When the holder deactivated.
  Pid session{};                             // 0 if others than its descendants are in that session too.
  Pid group{};                               // Likewise.
  std::uint64_t image = 0;
  bool image_is_shared = false;  // The holder is a fork, such as a subshell, whose siblings have the same image.
  std::uint32_t terminal = 0;
};

/// What ties processes to an environment.
struct Ties {
  JobKey job{};
  std::string_view id;
  Uid owner{};
  std::span<const Holder> holders;
  std::span<const ProcessId> leavers;  // They have deactivated, whatever their ancestors or first variables say.
  std::span<const ContainerTicket> tickets;
  std::span<const Birthmark> birthmarks;
};

struct Member {
  ProcessId process;
  JobKey job{};
  std::uint64_t image = 0;
};

using Members = std::unordered_map<Pid, Member>;

/// A process in a container belongs to the environment whose ticket that has. Any other belongs to the environment of
/// its nearest ancestor that is a holder. Failing that, it belongs where its nearest ancestor does that names an
/// environment of its own user in its variables, was a member before, or is an orphan with a birthmark. So what a
/// member starts through `sudo` is a member too. The daemon and its children are never members. Nor
/// are the processes that are `apart`, and their children, except of a job that one of them holds.
Members assign_members(const Processes& processes, std::span<const Ties> ties, const Members& before, Pid daemon = {},
                       const std::set<ProcessId>& apart = {});

}  // namespace gpuyard
