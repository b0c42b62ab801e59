#pragma once

#include "jobs/environment_state.h"
#include "jobs/live_job.h"
#include "jobs/memory_meter.h"

namespace gpuyard {

/// Leftovers that hold no GPU memory give the booking up when they have done no work for this long. That is enough for
/// a pause in real work, and little enough that a forgotten tmux server does not keep a card.
constexpr Duration kLongestQuiet = 10min;

/// What `gpuyard run` learned by waiting for its command.
struct CommandEnd {
  Ending ending;
  Instant time;
  double children_seconds = 0;
  Bytes largest_process;
  bool children_left = true;
};

/// What the runs inside an environment have borrowed of each of its GPUs, by UUID. Absent for the whole GPU.
using Loans = std::map<std::string, std::optional<Bytes>>;

/// A job that is a set of processes: it is measured through them, and they decide when it is over.
class Environment {
 public:
  using IsAlive = std::function<bool(ProcessId)>;

  /// As of the last sample.
  enum class Phase {
    kHeld,
    kLeftovers,  // Its holders have gone, and other members keep the booking.
    kEmpty,      // No member is known, but orphans may still be found.
    kOver,
  };

  Environment(Job job, std::string boot, Instant now);
  /// Goes on with a job that an earlier daemon saved.
  Environment(JobUpdate saved, Instant now);

  /// Makes the job hold what is booked and not lent. `longest` is its owner's quota. Returns the GPUs that it has begun
  /// to hold.
  std::vector<std::string> follow_booking(const Snapshot& snapshot, const Loans& loans,
                                          std::optional<Duration> longest);
  /// Says which of the GPUs that it has lent whole have processes of its own on them. It then holds those too, so that
  /// each job is charged its own use. Returns whether that is news; if so, call `follow_booking`.
  bool works_on_lent(const std::set<std::string>& uuids) { return std::exchange(works_on_lent_, uuids) != uuids; }
  void command_started(const Process& command);
  /// Has these members saved until the next sample. Once a holder has left, its children cannot be found through it.
  void set_roots(std::vector<ProcessId> members);
  void set_session(Pid session) { state_.session = session; }
  /// Call before the sample that should take it in.
  void command_ended(const CommandEnd& end);
  /// `members` are in order of birth.
  void sample(const Snapshot& snapshot, std::vector<ProcessUsage> members, const IsAlive& is_alive);
  /// Ends the job at its last sample.
  void end();
  JobUpdate take_update();

  /// The GPUs of which nothing is left to lend.
  [[nodiscard]] const std::set<std::string>& lent() const { return live_.lent(); }
  [[nodiscard]] Phase phase() const { return phase_; }
  /// Whether its holders went without a request, so that nobody has told its owner of leftovers.
  [[nodiscard]] bool was_abandoned() const { return !state_.finished && !booking().deactivated; }
  /// Whether this is, or was, the `gpuyard run` that has yet to tell how its command ended.
  [[nodiscard]] bool awaits_word_from(Pid pid) const { return !state_.finished && pid == booking().wrapper.pid; }
  [[nodiscard]] EnvironmentStatus status(Instant now) const;
  [[nodiscard]] Ties ties() const;
  /// The members that a restarted daemon can find the others from.
  [[nodiscard]] std::vector<ProcessId> anchors() const;
  [[nodiscard]] const EnvironmentState& state() const { return state_; }
  [[nodiscard]] const EnvironmentBooking& booking() const { return state_.booking; }
  /// Call `follow_booking` after a change.
  EnvironmentBooking& booking() { return state_.booking; }
  [[nodiscard]] const Job& job() const { return live_.job(); }
  [[nodiscard]] const LiveJob& live() const { return live_; }
  LiveJob& live() { return live_; }
  TreeMeter& tree_meter() { return tree_; }
  MemoryMeter& memory_meter() { return memory_; }

 private:
  void drop_dead_holders(std::span<const ProcessUsage> members, const IsAlive& is_alive, Instant now);
  void measure(const Snapshot& snapshot, std::vector<ProcessUsage>& members);
  Phase judge(const Snapshot& snapshot, std::span<const ProcessUsage> members, bool nothing_left);

  EnvironmentState state_;
  LiveJob live_;
  TreeMeter tree_;
  MemoryMeter memory_;
  Loans loans_;
  std::set<std::string> works_on_lent_;
  std::optional<CommandEnd> command_end_;
  Bytes most_mapped_files_;
  Phase phase_ = Phase::kHeld;
  Instant last_at_work_;
};

}  // namespace gpuyard
