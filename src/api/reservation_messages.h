#pragma once

#include "model/queue.h"

namespace gpuyard {

/// Keeps whole GPUs for the caller. Asking again from the same process gives the same reservation.
struct ReserveRequest : GpuChoice {
  static constexpr std::string_view kOp = "reserve";
  std::uint16_t gpus = 1;
  std::optional<WallTime> from;  // By default, now.
  Duration length{};
  std::string name;
};

struct Reserved {
  Reservation reservation;
  std::vector<std::string> notes;  // For the user.
};

/// Ends the reservation `id`, or else the caller's own that have that name, or all of theirs. Root may name anyone's
/// id.
struct UnreserveRequest {
  static constexpr std::string_view kOp = "unreserve";
  std::optional<std::string> id;
  std::optional<std::string> name;
  bool all = false;
};

struct Unreserved {
  std::vector<std::string> reservations;  // The ids of those that have ended.
};

/// Whether the text has the form of a reservation's id, such as `r3`.
inline bool is_reservation_id(std::string_view text) {
  return text.size() > 1 && (text[0] == 'r' || text[0] == 'R') &&
         text.find_first_not_of("0123456789", 1) == std::string_view::npos;
}

inline void describe(Json& json, ReserveRequest& request) {
  describe(json, static_cast<GpuChoice&>(request));
  if (json.reading() && !request.indices.empty()) request.gpus = static_cast<std::uint16_t>(request.indices.size());
  json("gpus", request.gpus);
  json.if_set("from", request.from);
  json("for_seconds", request.length);
  json("name", request.name);
}

inline void describe(Json& json, Reserved& reply) {
  describe(json, reply.reservation);
  json("notes", reply.notes);
}

inline void describe(Json& json, UnreserveRequest& request) {
  json.if_set("id", request.id);
  json.if_set("name", request.name);
  json.unless_default("all", request.all);
}

inline void describe(Json& json, Unreserved& reply) { json("reservations", reply.reservations); }

}  // namespace gpuyard
