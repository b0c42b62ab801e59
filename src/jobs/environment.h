#pragma once

#include "jobs/live_job.h"
#include "jobs/membership.h"
#include "jobs/memory_meter.h"
#include "jobs/tree_meter.h"
#include "model/sharing.h"

namespace gpuyard {

/// The orphans of a killed holder may be known only by their variables, which are read off the loop.
constexpr Duration kTimeToFindOrphans = 30ms;

/// What `gpuyard run` learned by waiting for its command.
struct CommandEnd {
  Ending ending;
  Instant time;
  double children_seconds = 0;
  Bytes largest_process;
};

/// What its owner has asked for. Times are on the job's clock.
struct EnvironmentTerms {
  std::string eid;
  EnvironmentConfig config;
  std::optional<std::vector<std::string>> among;  // The GPUs that its processes can see at all.
  std::optional<WallTime> deadline;               // By `--time`.
  std::optional<WallTime> booked_since;
};

/// A job that is a set of processes: it is measured through them, and they decide when it is over.
class Environment {
 public:
  using IsAlive = std::function<bool(ProcessId)>;

  Environment(LiveJob live, std::string boot);
  /// Goes on with a job that an earlier daemon saved, and adds the members that its ancestry may no longer show.
  static Environment resume(JobUpdate saved, Instant now, Members& members);

  /// `so_far` is what the process has used before, which is not the job's.
  void add_holder(const Holder& holder, const ProcessUsage& so_far);
  /// From now on neither it nor the children that it starts belong here.
  void let_go(ProcessId process, const IsAlive& is_alive);
  /// It is a holder no more, but stays a member.
  void demote(ProcessId process);
  /// The environment waits a while for a kernel that is not running, since restarting one is how a booking reaches it.
  void expect_kernel(const std::string& id, Instant now) { kernels_seen_[id] = now; }
  void forget_kernel(const std::string& id);
  /// Call when its GPUs or its deadline have changed. `longest` is its owner's quota.
  void settle_end(Instant now, std::optional<Duration> longest);

  /// Whether this is, or was, the `gpuyard run` whose word on the command's end is still to come.
  [[nodiscard]] bool awaits_word_from(Pid pid) const { return !released_ && pid == wrapper_.pid; }
  /// Tells how the command ended. Call before the sample that should take it in.
  void command_ended(const CommandEnd& end);
  /// `members` are in order of birth. `on_gpu` says whether the driver lists one that is alive.
  void sample(const Snapshot& snapshot, std::vector<ProcessUsage> members, const IsAlive& is_alive,
              const std::function<bool()>& on_gpu);
  /// Whether the last sample showed no reason to keep the booking.
  [[nodiscard]] bool over() const { return over_; }
  /// It has no known process, but is not over yet.
  [[nodiscard]] bool in_doubt() const { return empty_since_.has_value(); }
  /// Its holders went without a word, so processes of its may be left that are not known yet.
  [[nodiscard]] bool may_have_orphans() const { return in_doubt() && !released_; }
  [[nodiscard]] Duration time_in_doubt(Instant now) const { return now - empty_since_.value_or(now); }

  /// Ends it at its last sample.
  void end();
  JobUpdate take_update();
  [[nodiscard]] EnvironmentStatus status(Instant now) const;
  [[nodiscard]] Claim claim() const { return {job().key, job().id, job().uid, holders_, leavers_, tickets_}; }
  [[nodiscard]] bool is_held_by(ProcessId process) const;
  [[nodiscard]] std::vector<std::string> kernel_ids() const;
  [[nodiscard]] std::vector<std::string> missing_kernels() const;
  /// Their UUIDs, in order of index.
  [[nodiscard]] std::vector<std::string> held_gpus() const;
  [[nodiscard]] std::optional<Duration> booked_for(Instant now) const;
  [[nodiscard]] ProcessId wrapper() const { return wrapper_; }
  [[nodiscard]] const Job& job() const { return live_.job(); }
  [[nodiscard]] const std::string& boot() const { return boot_; }
  [[nodiscard]] const EnvironmentTerms& terms() const { return terms_; }
  EnvironmentTerms& terms() { return terms_; }
  std::vector<ContainerTicket>& tickets() { return tickets_; }
  LiveJob& live() { return live_; }
  TreeMeter& tree_meter() { return tree_; }
  MemoryMeter& memory_meter() { return memory_; }

 private:
  void drop_dead_holders(std::span<const ProcessUsage> members, const IsAlive& is_alive, Instant now);
  [[nodiscard]] std::vector<Attachment> attachments(Instant now) const;

  LiveJob live_;
  std::string boot_;
  EnvironmentTerms terms_;
  ProcessId wrapper_;
  std::vector<Holder> holders_;
  std::vector<ProcessId> leavers_;
  std::vector<ContainerTicket> tickets_;
  std::map<std::string, Instant> kernels_seen_;  // By id.
  std::vector<ProcessId> roots_;                 // The members whose parent is not one.
  TreeMeter tree_;
  MemoryMeter memory_;
  std::optional<CommandEnd> command_end_;
  Bytes most_mapped_files_;
  bool released_ = false;  // Its owner has said that it is done.
  bool over_ = false;
  Instant last_at_work_;
  std::optional<Instant> empty_since_;
};

}  // namespace gpuyard
