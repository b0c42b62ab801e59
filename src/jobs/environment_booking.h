#pragma once

#include <map>

#include "jobs/membership.h"

namespace gpuyard {

/// What an environment has booked, and who holds it. Requests change only this, so a copy is enough to undo one.
/// Times are on the job's clock.
struct EnvironmentBooking {
  struct Card {
    std::string uuid;
    WallTime since;
    bool borrowed = false;
    bool behind_wall = false;  // The wall stood before its owner when it was booked.
  };

  std::string eid;
  std::string name;
  std::string parent;
  std::string slurm_job;
  EnvironmentConfig config;
  std::optional<std::vector<std::string>> among;  // The GPUs that its processes can see at all.
  std::vector<std::string> visible;
  std::vector<Card> cards;
  std::optional<WallTime> deadline;  // By `--time`.
  bool went_ahead = false;           // Of the queue, since it would end by then.
  std::optional<WallTime> booked_since;

  ProcessId wrapper;  // The `gpuyard run`, if it is one's.
  std::vector<Holder> holders;
  std::vector<Birthmark> birthmarks;
  std::vector<ProcessId> leavers;
  std::vector<ContainerTicket> tickets;
  std::map<std::string, Instant> kernels_seen;  // By id.
  bool deactivated = false;                     // Its last holder has said that it is done.
  std::optional<std::string> release;
  std::optional<Cancellation> cancellation;

  /// When a change takes place, on the three clocks that it needs.
  struct Time {
    Instant now;
    WallTime date;
    std::uint64_t ticks = 0;
  };

  void apply(const BookingChange& change, const Time& time);
  void add_holder(const Holder& holder);
  void forget_kernel(const std::string& id);

  [[nodiscard]] bool is_run() const { return wrapper != ProcessId{}; }
  /// The wrapper's helper, which must outlive the command.
  [[nodiscard]] bool is_signal_witness(const Process& member) const {
    return member.name == "signal-witness" && member.parent == wrapper.pid;
  }
  [[nodiscard]] bool is_behind_wall() const { return std::ranges::any_of(cards, &Card::behind_wall); }
  [[nodiscard]] bool is_held_by(ProcessId process) const;
  [[nodiscard]] std::vector<std::string> kernel_ids() const;
  [[nodiscard]] std::vector<std::string> missing_kernels() const;
  /// Whether a container that has not been seen yet may still turn out to be this environment's.
  [[nodiscard]] bool expects_container() const;
};

}  // namespace gpuyard
