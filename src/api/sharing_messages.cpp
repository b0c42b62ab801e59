#include "api/messages.h"

namespace gpuyard {

static void describe(Json& json, Terms& terms) {
  describe(json, static_cast<GpuChoice&>(terms));
  json.if_set("time_seconds", terms.time);
  json.unless_default("wait", terms.wait);
  json.if_set("hold_seconds", terms.hold);
  // As people type them, for clients that have no parser of their own.
  std::optional<std::string> time;
  std::optional<std::string> min_memory;
  json.if_set("time", time);
  json.if_set("min_memory", min_memory);
  if (time) terms.time = parse_duration(*time).or_throw();
  if (min_memory) terms.min_memory = parse_gpu_memory(*min_memory).or_throw();
}

static void describe(Json& json, Attachment& gpu) {
  json("index", gpu.index);
  json("mig_instance", gpu.mig_slot);
  json("uuid", gpu.uuid);
  json("fraction_bytes", gpu.fraction);
  json("since", gpu.since);
  json("idle_seconds", gpu.idle);
}

void describe(Json& json, EnvironmentStatus& environment) {
  json("id", environment.id);
  json("eid", environment.eid);
  json("name", environment.name);
  json("uid", environment.uid);
  json("user", environment.user);
  json("created", environment.created);
  json("is_run", environment.is_run);
  json("slurm_job", environment.slurm_job);
  json("parent", environment.parent);
  json("config", environment.config);
  json("holders", environment.holders);
  json("kernel_ids", environment.kernel_ids);
  json("gpus", environment.gpus);
  json("booked_seconds", environment.booked_for);
  json("until", environment.until);
  json("seconds_left", environment.time_left);
  json.unless_default("exempt", environment.exempt);
  json.unless_default("behind_wall", environment.behind_wall);
}

static void describe(Json& json, Waiting& waiting) {
  json("place", waiting.place);
  json("length", waiting.length);
  json("reason", waiting.reason);
  json("pause_seconds", waiting.pause);
}

static void describe(Json& json, Departures::From& from) {
  json("id", from.id);
  json("url", from.url);
  json("ended", from.ended);
  json("holders_left", from.holders_left);
  json("processes_on_gpus", from.processes_on_gpus);
  json("leftovers", from.leftovers);
}

void describe(Json& json, BookRequest& request) {
  describe(json, static_cast<Terms&>(request));
  if (json.reading() && !request.indices.empty()) request.gpus = static_cast<std::uint16_t>(request.indices.size());
  json("gpus", request.gpus);
  json.if_set("gpu_memory", request.gpu_memory);
  json("name", request.name);
  json("command", request.command);
  json.unless_default("inside", request.inside);
  json.if_set("submitted", request.submitted);
  json.unless_default("token", request.token);
}

void describe(Json& json, ActivateRequest& request) {
  json.if_set("eid", request.eid);
  json.if_set("pid", request.pid);
  json.if_set("kernel_id", request.kernel_id);
  json.if_set("uid", request.uid);
  json.if_set("config", request.config);
  json("gpus", request.gpus);
  describe(json, static_cast<Terms&>(request));
}

void describe(Json& json, Target& target) {
  json.if_set("id", target.id);
  json.if_set("eid", target.eid);
}

void describe(Json& json, EnvironmentRequest& request) {
  describe(json, static_cast<Target&>(request));
  json("with_members", request.with_members);
}

void describe(Json& json, ConfigureRequest& request) {
  describe(json, static_cast<Target&>(request));
  json("config", request.config);
  json("fields", request.fields);
}

void describe(Json& json, AttachRequest& request) {
  describe(json, static_cast<Target&>(request));
  describe(json, static_cast<GpuChoice&>(request));
  json.if_set("gpus", request.gpus);
  json("shrink", request.shrink);
}

void describe(Json& json, DetachRequest& request) {
  describe(json, static_cast<Target&>(request));
  json("indices", request.indices);
}

void describe(Json& json, ExtendRequest& request) {
  describe(json, static_cast<Target&>(request));
  json("until", request.until);
}

void describe(Json& json, ContainerRequest& request) {
  describe(json, static_cast<Target&>(request));
  json("holds", request.holds);
  json.unless_default("rootless", request.rootless);
  json.if_set("ticket", request.ticket);
  json.if_set("container", request.container);
}

void describe(Json& json, Grant& grant) {
  json.if_set("waiting", grant.waiting);
  if (grant.waiting) return;
  json("id", grant.id);
  json("url", grant.url);
  json("variables", grant.variables);
  json("unset", grant.unset);
  json("defaults", grant.defaults);
  json("notes", grant.notes);
  json.if_set("environment", grant.environment);
  json.if_set("members", grant.members);
  json.if_set("member_start_ticks", grant.member_start_ticks);
  json.if_set("ticket", grant.ticket);
  if (json.reading() || grant.ticket) json("wants_container_id", grant.wants_container_id);
}

void describe(Json& json, DeactivateRequest& request) {
  json("pid", request.pid);
  json.if_set("id", request.id);
}

void describe(Json& json, Departures& departures) { json("environments", departures.environments); }

void describe(Json& json, QueueEntry& waiter) {
  json("place", waiter.place);
  json("uid", waiter.uid);
  json("user", waiter.user);
  json("name", waiter.name);
  json("pid", waiter.pid);
  json("gpus", waiter.gpus);
  json("fraction_bytes", waiter.fraction);
  json("since", waiter.since);
  json("reason", waiter.reason);
  json("id", waiter.id);
  json("tasks", waiter.tasks);
  json("time_seconds", waiter.time);
  json("estimated_start", waiter.estimated_start);
  json("estimate_basis", waiter.estimate_basis);
}

void describe(Json& json, Sharing& sharing) {
  json("node", sharing.node);
  json("environments", sharing.environments);
  json("queue", sharing.queue);
}

}  // namespace gpuyard
