#pragma once

#include <map>

#include "model/gpu.h"
#include "model/wall.h"

namespace gpuyard {

/// A booking, as the wall sees it.
struct WallHolder {
  std::vector<std::string> uuids;
  std::vector<IdRange> users;    // Its owner, and those of the owner's rootless containers.
  std::vector<IdRange> cgroups;  // Of its containers, which can run as any user.
  /// Those that its programs were given by the machine's index, which is right only while they can count the cards
  /// before.
  std::vector<std::string> counted_uuids;
};

struct WallScene {
  std::span<const Gpu> gpus;
  std::vector<WallHolder> holders;
  std::vector<IdRange> spared_users;
  std::set<std::string> displays;  // The UUIDs of the cards that drive one.
  bool can_book = true;
  /// Only where the kernel's filter cannot tell processes apart: the users of those on the GPUs.
  std::optional<std::map<Pid, Uid>> users_of_processes;
};

/// Why everybody may open this card, if they may.
std::optional<std::string_view> reason_to_leave_open(const WallScene& scene, const Gpu& card);

WallPlan plan_wall(const WallScene& scene);

/// Whether any process of this user can open the card.
bool admits(const WallPlan& plan, Uid user, int minor);

}  // namespace gpuyard
