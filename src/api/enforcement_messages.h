#pragma once

#include "model/enforcement.h"

// Unless the caller is root, these reach and show only the caller's own processes, environments and records.

namespace gpuyard {

/// Applies Genv's rules once, with no warning and no grace. The reply is an Enforced.
struct EnforceRequest {
  static constexpr std::string_view kOp = "enforce";

  struct UserLimit {
    std::string user;
    std::uint16_t gpus = 0;
  };

  bool non_env_processes = false;
  bool env_devices = true;
  bool env_memory = true;
  std::optional<std::uint16_t> max_devices;
  std::vector<UserLimit> max_devices_for;
  bool terminate = true;  // Otherwise GPUs are detached, but nothing is signalled.
  bool dry_run = false;   // Nothing is done at all.
};

/// Carries out what somebody else has decided. The reply is an Enforced.
struct ExecuteRequest {
  static constexpr std::string_view kOp = "execute";

  struct Termination {
    Pid pid{};
    std::optional<std::string> eid;  // If given, the process must still be in that environment.
  };
  struct Detachment {
    std::string eid;
    std::optional<Uid> uid;
    int index = 0;
  };

  std::vector<Termination> processes;
  std::vector<Detachment> detachments;
  bool terminate = true;
};

struct Enforced {
  std::vector<Breach> breaches;
  std::vector<std::string> skipped;  // What there was no need or no sound reading for.
  std::vector<std::string> refused;  // What was not allowed, or failed.
  std::vector<Breach> by_own_rules;  // In a dry run: what the daemon's `[enforce]` finds.
  Duration grace{};
};

/// The reply is an IncidentList.
struct IncidentsRequest {
  static constexpr std::string_view kOp = "incidents";
  std::uint16_t limit = 1000;
};

struct IncidentList {
  std::vector<Incident> incidents;  // The newest ones, oldest first.
};

void describe(Json& json, EnforceRequest& request);
void describe(Json& json, ExecuteRequest& request);
void describe(Json& json, Enforced& enforced);
void describe(Json& json, IncidentsRequest& request);
void describe(Json& json, IncidentList& list);

}  // namespace gpuyard
