#include "jobs/environment_state.h"

namespace gpuyard {

// These names are stored: add to them, and never rename one.
// Every live job's state is written at each checkpoint, so its size counts.

static void describe(Json& json, Holder& holder) {
  json("process", holder.process);
  json("since_ticks", holder.since_ticks);
  json("wrapper", holder.wrapper);
  json.if_set("kernel", holder.kernel);
}

static void describe(Json& json, ContainerTicket& ticket) {
  json("secret", ticket.secret);
  json("issued_ticks", ticket.issued_ticks);
  json("container", ticket.container);
  json("named_id", ticket.named_id);
  json("awaits_holder", ticket.awaits_holder);
}

static void describe(Json& json, Birthmark& mark) {
  json("holder", mark.holder);
  json("since_ticks", mark.since_ticks);
  json.if_set("until_ticks", mark.until_ticks);
  json.unless_default("session", mark.session);
  json.unless_default("group", mark.group);
  json("image", mark.image);
  json.unless_default("image_is_shared", mark.image_is_shared);
  json.unless_default("terminal", mark.terminal);
}

static void describe(Json& json, EnvironmentBooking::Card& card) {
  json("uuid", card.uuid);
  json("since", card.since);
  json.unless_default("borrowed", card.borrowed);
  json.unless_default("behind_wall", card.behind_wall);
}

static void describe(Json& json, Cancellation& order) {
  json("kill_at", order.kill_at);
  json("stops_command", order.stops_command);
  json("by_root", order.by_root);
}

/// The part that is stored as "terms".
static void describe(Json& json, EnvironmentBooking& booking) {
  json("eid", booking.eid);
  json.unless_default("parent", booking.parent);
  json("config", booking.config);
  json.if_set("among", booking.among);
  json.unless_default("visible", booking.visible);
  json("cards", booking.cards);
  json.if_set("deadline", booking.deadline);
  json.unless_default("went_ahead", booking.went_ahead);
  json.if_set("booked_since", booking.booked_since);
  json.if_set("release", booking.release);
  json.if_set("cancellation", booking.cancellation);
}

static void describe(Json& json, EnvironmentState& state) {
  EnvironmentBooking& booking = state.booking;
  bool released = state.finished || booking.deactivated;
  std::vector<std::string> kernels = booking.kernel_ids();
  json("boot", state.boot);
  json("started", state.started);
  json("wrapper", booking.wrapper);
  json("command", state.command);
  json("session", state.session);
  json("holders", booking.holders);
  json("birthmarks", booking.birthmarks);
  json("roots", state.roots);
  json("counted", state.counted);
  json.unless_default("released", released);
  json("terms", booking);
  json.unless_default("leavers", booking.leavers);
  json.unless_default("kernels", kernels);
  json("tickets", booking.tickets);
  if (!json.reading()) return;
  state.finished = released && booking.is_run();
  booking.deactivated = released && !booking.is_run();
  for (const std::string& kernel : kernels) booking.kernels_seen[kernel] = {};
}

std::string encode_state(const EnvironmentState& state) { return to_json(state, Json::Times::kExact); }

EnvironmentState decode_state(const JobUpdate& saved, Instant now) {
  EnvironmentState state{.booking = {.name = saved.job.name, .slurm_job = saved.job.slurm_job}};
  // Format 4 has no "cards", since an environment then had just the GPUs that it held.
  for (const JobGpu& gpu : saved.job.gpus) {
    if (gpu.held()) state.booking.cards.push_back({gpu.uuid, gpu.held_since()});
  }
  state = JsonDocument{saved.resume_state}.as(std::move(state));
  for (auto& [id, seen] : state.booking.kernels_seen) seen = now;
  return state;
}

}  // namespace gpuyard
