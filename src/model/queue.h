#pragma once

#include "model/demand.h"
#include "model/process.h"

namespace gpuyard {

enum class EstimateBasis { kTimeLimits, kEarlierRuns };

constexpr auto names(EstimateBasis /*unused*/) {
  return std::to_array<Named<EstimateBasis>>(
      {{EstimateBasis::kTimeLimits, "time-limits"}, {EstimateBasis::kEarlierRuns, "earlier-runs"}});
}

struct QueueEntry {
  std::size_t place = 0;  // From 1.
  Uid uid{};
  std::string user;
  std::string name;
  Pid pid{};
  std::size_t gpus = 0;
  std::optional<Bytes> fraction;
  WallTime since;
  std::string reason;
  std::optional<std::string> id;  // Only a submitted job has one while it waits.
  std::size_t tasks = 1;          // How many jobs the entry stands for.
  std::optional<Duration> time;   // Its --time.
  std::optional<WallTime> estimated_start;
  std::optional<EstimateBasis> estimate_basis;
};

/// Whole GPUs that are one user's for a span of time.
struct Reservation {
  std::string id;  // Such as `r3`.
  Uid uid{};
  std::string user;
  std::string name;
  std::vector<std::string> uuids;
  std::vector<int> gpus;  // The indices of the same GPUs.
  WallTime from;
  WallTime until;

  [[nodiscard]] bool has(std::string_view uuid) const { return std::ranges::count(uuids, uuid) > 0; }
  [[nodiscard]] bool overlaps(WallTime start, WallTime end) const { return from < end && start < until; }
  [[nodiscard]] bool is_on_at(WallTime time) const { return from <= time && time < until; }
};

/// Whom the unbooked part of a GPU is held back for: a request in the queue, or a reservation that has begun.
struct KeptFor {
  std::string user;
  std::string name;
  std::optional<std::string> job_id;
  std::optional<std::string> reservation_id;
  std::optional<WallTime> open_until;  // A job whose --time ends by then can have it all the same.
};

inline void describe(Json& json, Reservation& reservation) {
  json("id", reservation.id);
  json("uid", reservation.uid);
  json("user", reservation.user);
  json("name", reservation.name);
  json("gpus", reservation.gpus);
  json("uuids", reservation.uuids);
  json("from", reservation.from);
  json("until", reservation.until);
}

}  // namespace gpuyard
