#include "api/enforcement_messages.h"

namespace gpuyard {

static void describe(Json& json, EnforceRequest::UserLimit& limit) {
  json("user", limit.user);
  json("gpus", limit.gpus);
}

static void describe(Json& json, ExecuteRequest::Termination& termination) {
  json("pid", termination.pid);
  json.if_set("eid", termination.eid);
}

static void describe(Json& json, ExecuteRequest::Detachment& detachment) {
  json("eid", detachment.eid);
  json.if_set("uid", detachment.uid);
  json("index", detachment.index);
}

static void describe(Json& json, Offender& offender) {
  describe(json, offender.process);
  json("name", offender.name);
  json("job_id", offender.job_id);
  json("eid", offender.eid);
  json("gpus", offender.gpus);
  json.if_set("container", offender.container);
}

static void describe(Json& json, HeldGpu& held) {
  json("job_id", held.job_id);
  json("eid", held.eid);
  json("user", held.user);
  json("uuid", held.uuid);
  json("gpu", held.gpu);
}

static void describe(Json& json, Breach& breach) {
  json("rule", breach.rule);
  json("stops", breach.stops);
  json("uid", breach.uid);
  json("user", breach.user);
  json("job_id", breach.job_id);
  json("eid", breach.eid);
  json("gpu", breach.gpu);
  json("reason", breach.reason);
  json("offenders", breach.offenders);
  json("to_stop", breach.to_stop);
  json("to_take_back", breach.to_take_back);
  json("hindrance", breach.hindrance);
  json("used", breach.used);
  json("limit", breach.limit);
  json("limit_as_typed", breach.limit_as_typed);
}

void describe(Json& json, EnforceRequest& request) {
  json("non_env_processes", request.non_env_processes);
  json("env_devices", request.env_devices);
  json("env_memory", request.env_memory);
  json.if_set("max_devices", request.max_devices);
  json("max_devices_for", request.max_devices_for);
  json("terminate", request.terminate);
  json("dry_run", request.dry_run);
}

void describe(Json& json, ExecuteRequest& request) {
  json("processes", request.processes);
  json("detachments", request.detachments);
  json("terminate", request.terminate);
}

void describe(Json& json, Enforced& enforced) {
  json("breaches", enforced.breaches);
  json("skipped", enforced.skipped);
  json("refused", enforced.refused);
  json("by_own_rules", enforced.by_own_rules);
  json("grace_seconds", enforced.grace);
}

void describe(Json& json, IncidentsRequest& request) { json("limit", request.limit); }

void describe(Json& json, IncidentList& list) { json("incidents", list.incidents); }

}  // namespace gpuyard
