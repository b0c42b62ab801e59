#pragma once

#include "model/crew.h"
#include "model/profile.h"

// What a daemon and the process that samples one job's stacks say to each other, as JSON.

namespace gpuyard {

/// A process with this set to `off` or `0` is not read.
constexpr const char* kStacksVariable = "GPUYARD_STACKS";
constexpr std::size_t kLongestStackMessage = 128 * 1024UL;

struct StackOrder {
  std::vector<CrewMember> crew;  // Those that are not named any more are let go of.
  bool sampling = false;
  bool urgent = false;             // Somebody waits to see where every process is.
  bool tries_any_program = false;  // Not only those that are called Python.
  Duration interval = 1s;          // A report is due just ahead of each whole multiple.
  double gpu_load = 0;             // Lately, from 0 to 1, and rounded so that it seldom changes.
  double slowdown = 1;             // More on a node with many such jobs.
  bool operator==(const StackOrder&) const = default;
};

/// Comes with the process's `maps`, its `environ` and its `mem`, or for that a socket on which `mem` will arrive.
struct OpenedProcess {
  Pid pid{};
  bool is_borrowed = false;
};

struct ToSampler {
  std::optional<StackOrder> order;
  std::optional<OpenedProcess> opened;
};

struct StackReport {
  Profile stacks;       // In one slice, without times.
  std::string problem;  // Why some process has no stacks. It names no file, since anybody may see it.
  std::vector<Pid> unreadable;
};

inline void describe(Json& json, CrewMember& member) {
  json("pid", member.id.pid);
  json("role", member.role);
  json.if_set("gpu", member.gpu);
}

inline void describe(Json& json, StackOrder& order) {
  json("crew", order.crew);
  json("sampling", order.sampling);
  json("urgent", order.urgent);
  json("interval", order.interval);
  json("gpu_load", order.gpu_load);
  json("slowdown", order.slowdown);
}

inline void describe(Json& json, OpenedProcess& opened) {
  json("pid", opened.pid);
  json("is_borrowed", opened.is_borrowed);
}

inline void describe(Json& json, ToSampler& message) {
  json.if_set("order", message.order);
  json.if_set("opened", message.opened);
}

inline void describe(Json& json, StackReport& report) {
  json("stacks", report.stacks);
  json("problem", report.problem);
  json("unreadable", report.unreadable);
}

}  // namespace gpuyard
