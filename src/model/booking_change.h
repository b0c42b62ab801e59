#pragma once

#include "model/job.h"
#include "model/sharing.h"

namespace gpuyard {

/// A process that keeps an environment alive, and whose later children belong to it.
struct Holder {
  ProcessId process;
  std::uint64_t since_ticks = 0;
  bool wrapper = false;               // It is `gpuyard run` itself, whose own use is not the job's.
  std::optional<std::string> kernel;  // The id of the Jupyter kernel that it is.
};

/// An owner's word that a container is about to be theirs. It goes to the first one that has it among its variables.
struct ContainerTicket {
  std::string secret;
  std::uint64_t issued_ticks = 0;
  std::string container;            // Empty until one has shown it.
  std::string named_id;             // What a daemon that cannot read its variables goes by.
  bool awaits_holder = false;       // The container's first process is to keep the environment alive.
  std::optional<ProcessId> client;  // Which asks an engine of root's for it. That is not stored.
};

struct NewEnvironment {
  Uid owner{};
  std::string eid;
  std::string name;
  std::string command;
  Pid first_process{};
  std::string parent;  // The environment that the first process was in.
  std::optional<std::vector<std::string>> among;
  std::vector<std::string> visible;
  std::optional<std::string> id;  // A submitted job has one already.
  std::optional<SubmittedFacts> submitted;
};

/// The order to stop a job's processes. Its time is on the job's clock.
struct Cancellation {
  WallTime kill_at;
  bool stops_command = true;  // Otherwise only leftovers were there, and the job keeps its command's outcome.
  bool by_root = false;
};

/// All that one request or one rule changes in one environment. It is carried out whole or not at all.
struct BookingChange {
  struct Card {
    std::string uuid;
    bool borrowed = false;  // It comes out of the parent's booking, and goes back to it.
  };

  std::string job_id;  // Empty if it creates one.
  std::optional<NewEnvironment> creates;

  std::optional<EnvironmentConfig> config;
  std::optional<std::string> slurm_job;
  std::vector<std::string> detach;  // UUIDs.
  std::vector<Card> attach;
  std::optional<Duration> time;  // From now.
  std::optional<WallTime> deadline;
  bool goes_ahead = false;  // It gets GPUs that are kept for the queue, since it ends in time.

  std::optional<Holder> joins;
  std::optional<std::string> kernel;
  std::optional<ProcessId> stops_holding;
  std::vector<ProcessId> leave;           // Neither they nor their later children are members any more.
  std::optional<ContainerTicket> ticket;  // Replaces one that has the same secret.
  std::optional<std::string> spent_ticket;
  /// Ends the environment with this remark, even if it still has processes. None of them is signalled.
  std::optional<std::string> release;
  std::optional<Cancellation> cancellation;

  std::vector<std::string> notes;  // For the user.
};

}  // namespace gpuyard
