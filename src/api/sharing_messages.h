#pragma once

#include "model/sharing.h"

// The requests that book GPUs and change environments. Each changes all that it asks for or nothing, and is on disk
// before it is answered. Only an environment's owner or root may change it.

namespace gpuyard {

/// The booked GPUs, in the order of CUDA_VISIBLE_DEVICES, under names that hold wherever they are numbered anew.
constexpr const char* kUuidsVariable = "GPUYARD_GPU_UUIDS";
constexpr const char* kOllamaVulkanVariable = "OLLAMA_VULKAN";

/// What `book` and `activate` share.
struct Terms : GpuChoice {
  std::optional<Duration> time;
  bool wait = false;             // In place of a refusal that time can cure, the reply has `waiting`: ask again.
  std::optional<Duration> hold;  // For how long the daemon may keep a waiter's request before it says `waiting` again.
};

/// Makes the calling process the holder of a new environment. Asking again gives the same one.
struct BookRequest : Terms {
  static constexpr std::string_view kOp = "book";
  std::uint16_t gpus = 1;
  std::optional<std::string> gpu_memory;
  std::string name;
  std::string command;
  std::string inside;  // The job that the caller's variables name. An orphan has no ancestor that tells.
  std::optional<std::string> submitted;  // The waiting job that this starts. That works once.
  std::string token;                     // Names the user's own copy of a submitted job's command.
};

/// Makes a process or a Jupyter kernel of the caller's a holder of their environment `eid`, which is made if need be.
struct ActivateRequest : Terms {
  static constexpr std::string_view kOp = "activate";
  std::optional<std::string> eid;
  std::optional<Pid> pid;  // The caller's own, if there is no kernel either.
  std::optional<std::string> kernel_id;
  std::optional<Uid> uid;                   // Must be the caller's, unless that is root.
  std::optional<EnvironmentConfig> config;  // Replaces the whole of it.
  std::uint16_t gpus = 0;                   // How many it must have at least. With `indices`, 0 means all of those.
};

/// Names a live environment: by the job's id, else by Genv's (the caller's own first), else the one that the caller
/// belongs to. If there is none, the error is kNotFound.
struct Target {
  std::optional<std::string> id;
  std::optional<std::string> eid;
};

struct EnvironmentRequest : Target {
  static constexpr std::string_view kOp = "environment";
  bool with_members = false;
};

/// A new `gpu_memory` books the environment's GPUs again with that size.
struct ConfigureRequest : Target {
  static constexpr std::string_view kOp = "configure";
  EnvironmentConfig config;
  std::vector<std::string> fields;  // Those to set or clear: `name`, `gpus`, `gpu_memory`. None means all.
};

/// Adds the GPUs in `indices`, or else as many as it takes to have `gpus`: by default, the configured number.
struct AttachRequest : Target, GpuChoice {
  static constexpr std::string_view kOp = "attach";
  std::optional<std::uint16_t> gpus;
  bool shrink = false;  // Also gives GPUs up to get to that number, the highest index first.
};

struct DetachRequest : Target {
  static constexpr std::string_view kOp = "detach";
  std::vector<std::string> indices;  // None means all.
};

/// Moves the end that `time` set.
struct ExtendRequest : Target {
  static constexpr std::string_view kOp = "extend";
  WallTime until;
};

/// A container is about to be started for the environment. The grant has its ticket.
struct ContainerRequest : Target {
  static constexpr std::string_view kOp = "container";
  bool holds = false;     // The environment lasts for as long as the container.
  bool rootless = false;  // It can run only as the owner, or as one of their subordinate users.
  // To say which container has a ticket, where the grant has asked for that.
  std::optional<std::string> ticket;
  std::optional<std::string> container;
};

struct Waiting {
  std::size_t place = 0;
  std::size_t length = 0;
  std::string reason;
  Duration pause{};  // Before asking again.
};

/// The reply to all of the above.
struct Grant {
  std::string id;
  std::string url;
  std::vector<std::string> variables;  // `NAME=value`, for the job's processes.
  std::vector<std::string> unset;      // Names that they must not inherit.
  std::vector<std::string> defaults;   // `NAME=value`, unless the user has set it.
  std::vector<std::string> notes;      // For the user.
  std::optional<EnvironmentStatus> environment;
  std::optional<std::vector<Pid>> members;
  std::optional<std::vector<std::uint64_t>> member_start_ticks;  // They tell each from a later process with its PID.
  std::optional<std::string> ticket;
  bool wants_container_id = false;  // The daemon is not root's, so it cannot read the ticket out of the container.
  std::optional<Waiting> waiting;   // Nothing is booked yet, and the other fields are empty.
};

/// The process stops being a holder or a member: of the job `id`, or else of every environment that it holds.
struct DeactivateRequest {
  static constexpr std::string_view kOp = "deactivate";
  Pid pid{};
  std::optional<std::string> id;
};

/// Ends an environment, and signals nothing.
struct ReleaseRequest : Target {
  static constexpr std::string_view kOp = "release";
};

/// The reply to those two.
struct Departures {
  struct From {
    std::string id;
    std::string url;
    bool ended = false;
    std::size_t holders_left = 0;
    std::size_t processes_on_gpus = 0;
    std::vector<Pid> leftovers;  // They keep the booking, now that it has no holder.
  };
  std::vector<From> environments;
};

/// The reply is a Sharing.
struct SharingRequest {
  static constexpr std::string_view kOp = "sharing";
};

void describe(Json& json, BookRequest& request);
void describe(Json& json, ActivateRequest& request);
void describe(Json& json, Target& target);
void describe(Json& json, EnvironmentRequest& request);
void describe(Json& json, ConfigureRequest& request);
void describe(Json& json, AttachRequest& request);
void describe(Json& json, DetachRequest& request);
void describe(Json& json, ExtendRequest& request);
void describe(Json& json, ContainerRequest& request);
void describe(Json& json, Grant& grant);
void describe(Json& json, DeactivateRequest& request);
void describe(Json& json, Departures& departures);
void describe(Json& json, EnvironmentStatus& environment);
void describe(Json& json, QueueEntry& waiter);
void describe(Json& json, Sharing& sharing);

}  // namespace gpuyard
