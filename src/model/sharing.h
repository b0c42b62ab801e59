#pragma once

#include "model/demand.h"
#include "model/node_status.h"

namespace gpuyard {

/// Genv's three settings. The size is kept and shown as it was typed.
struct EnvironmentConfig {
  std::optional<std::string> name;
  std::optional<std::uint16_t> gpus;
  std::optional<std::string> gpu_memory;

  /// Throws Failure if the size cannot be read.
  [[nodiscard]] std::optional<Bytes> fraction() const {
    return gpu_memory ? std::optional{parse_size(*gpu_memory).or_throw()} : std::nullopt;
  }
};

/// One GPU that an environment holds.
struct Attachment {
  int index = 0;
  std::optional<int> mig_slot;
  std::string uuid;
  std::optional<Bytes> fraction;  // Absent for the whole GPU.
  WallTime since;
  std::optional<Duration> idle;  // How long its load has read 0. Absent while it works, or the load is unknown.
  Bytes lent;                    // To the runs inside the environment, which hold that much in its place.
};

struct EnvironmentStatus {
  std::string id;    // The job's, such as `e17`.
  std::string eid;   // Genv's: an alias among its owner's live environments. By default its first holder's PID.
  std::string name;  // The job's, which a `run` has even when none is configured.
  Uid uid{};
  std::string user;
  WallTime created;
  bool is_run = false;                   // Booked by `gpuyard run`, not activated.
  std::optional<std::string> slurm_job;  // The one that it was booked inside.
  std::optional<std::string> parent;     // The environment that it was started in.
  EnvironmentConfig config;
  std::vector<Pid> holders;
  std::vector<std::string> kernel_ids;
  std::vector<Attachment> gpus;                   // By index.
  std::optional<Duration> booked_for;             // How long it has held a GPU without a break.
  std::optional<WallTime> until;                  // By its `--time`, or else by its owner's quota.
  std::optional<Duration> time_left;              // Of its `--time` alone. Below zero once that is over.
  bool exempt = false;                            // Its owner is, from the rules. Only the reply to `sharing` tells.
  bool behind_wall = false;                       // So its programs may number the GPUs otherwise than we do.
  std::optional<std::vector<std::string>> among;  // These two are as at its start, and are not sent.
  std::vector<std::string> visible;
  bool went_ahead = false;  // Of the queue, on the strength of its --time. It is not sent either.
};

/// Who holds, uses and waits for what, at one instant. docs/reference/api.md explains the fields.
struct Sharing {
  NodeStatus node;
  std::vector<EnvironmentStatus> environments;  // Oldest first.
  std::vector<QueueEntry> queue;
};

inline void describe(Json& json, EnvironmentConfig& config) {
  json("name", config.name);
  json("gpus", config.gpus);
  json("gpu_memory", config.gpu_memory);
}

}  // namespace gpuyard
