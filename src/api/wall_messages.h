#pragma once

#include "api/messages.h"
#include "model/wall.h"

namespace gpuyard {

/// The reply is a WallStatus.
struct WallRequest {
  static constexpr std::string_view kOp = "wall";
};

inline void describe(Json& json, WallStatus::Card& card) {
  json("index", card.index);
  json("file", card.file);
  json("open_because", card.open_because);
  json("admitted", card.admitted);
}

inline void describe(Json& json, WallStatus& wall) {
  json("enabled", wall.enabled);
  json("problem", wall.problem);
  json("yields_to_slurm", wall.yields_to_slurm);
  json("cgroup", wall.cgroup);
  json("users", wall.users);
  json("cards", wall.cards);
  json("earlier_jobs", wall.earlier_jobs);
}

}  // namespace gpuyard
