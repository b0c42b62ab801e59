#include "cli/launch/order.h"

namespace gpuyard {

void describe(Json& json, WindowSize& size) {
  json("rows", size.rows);
  json("columns", size.columns);
}

void describe(Json& json, TerminalKind& terminal) {
  json("name", terminal.name);
  json("size", terminal.size);
  json("erase_key", terminal.erase_key);
  json("has_stderr", terminal.has_stderr);
}

void describe(Json& json, Order& order) {
  json("booking", order.booking);
  json("command", order.command);
  json.if_set("server", order.server);
  json("directory", order.directory);
  json("detach", order.detach);
  json.if_set("submission", order.submission);
  json.unless_default("is_errand", order.is_errand);
  json("mark_prompt", order.mark_prompt);
  json.if_set("terminal", order.terminal);
  json("ssh_target", order.ssh_target);
}

void describe(Json& json, Started& started) {
  json("id", started.id);
  json("url", started.url);
  json("gpus", started.gpus);
  json.if_set("log", started.log);
  json("tasks", started.tasks);
}

}  // namespace gpuyard
