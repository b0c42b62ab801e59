#include "api/submit_messages.h"

namespace gpuyard {

void describe(Json& json, SubmitRequest& request) {
  describe(json, static_cast<BookRequest&>(request));
  json("token", request.token);
  describe_tasks(json, "tasks", request.tasks);
  json.if_set("most_at_once", request.most_at_once);
  json.unless_default("after", request.after);
}

void describe(Json& json, Receipt& receipt) {
  json("id", receipt.id);
  json("url", receipt.url);
}

void describe(Json& json, NextJobRequest& request) {
  json("seen", request.seen);
  json.unless_default("disk_is_full", request.disk_is_full);
}

void describe(Json& json, NextJob& next) {
  json("seen", next.version);
  json("id", next.id);
  json("token", next.token);
  json("waiting", next.waiting);
  json("unfinished", next.unfinished);
}

void describe(Json& json, ProgressRequest& request) { json("id", request.id); }

void describe(Json& json, Progress& progress) {
  json("id", progress.id);
  json("uid", progress.uid);
  json("state", progress.state);
  json("token", progress.token);
  json("task_states", progress.tasks);
}

void describe(Json& json, CancelRequest& request) {
  json("ids", request.ids);
  json.if_set("name", request.name);
  json.unless_default("all", request.all);
  json.unless_default("kill", request.kill);
  json.if_set("failure", request.failure);
}

void describe(Json& json, Cancelled& cancelled) {
  json("cancelled", cancelled.ids);
  json("waiting", cancelled.waiting);
  json("running", cancelled.running);
  json.unless_default("unsignalled", cancelled.unsignalled);
}

}  // namespace gpuyard
