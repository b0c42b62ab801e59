#pragma once

#include <map>

#include "model/enforcement.h"
#include "model/gpu.h"
#include "node/stacks/stack_sampler.h"
#include "node/wall/device_wall.h"
#include "probe/process_reader.h"
#include "server/event_loop.h"

namespace gpuyard {

/// A GPU on which this daemon has bookings.
struct OwnClaim {
  std::string uuid;
  // If the daemon dies, the claim lasts while one of these processes lives, or any that names one of these jobs.
  std::vector<ProcessId> processes;
  std::vector<std::string> job_ids;
  bool operator==(const OwnClaim&) const = default;
};

/// The marks by which the daemons of one machine keep off each other's GPUs. One daemon at a time can claim a GPU.
class CardClaims {
 public:
  virtual ~CardClaims() = default;
  /// The GPUs that other daemons have claimed, by UUID, each with that daemon's user if the kernel tells it.
  virtual std::map<std::string, std::optional<Uid>> look() = 0;
  /// False if another daemon has it.
  virtual bool take(const std::string& uuid) = 0;
  /// Gives up every other claim, and takes those of these that it lacks and can have.
  virtual void keep_only(std::vector<OwnClaim> claims) = 0;
};

/// All that a Node knows of its machine and can do to it, but for Slurm's files, whose roots are settings.
class Host {
 public:
  struct Facts {
    std::string name;
    std::string boot;
    Uid uid{};  // The daemon's.
    Pid pid{};
    double cores = 0;
  };

  Host(EventLoop loop, Facts facts, std::shared_ptr<const ProcessReader> processes)
      : loop_(std::move(loop)), facts_(std::move(facts)), processes_(std::move(processes)) {}
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  virtual ~Host() = default;

  [[nodiscard]] const Facts& facts() const { return facts_; }
  [[nodiscard]] const EventLoop& loop() const { return loop_; }
  [[nodiscard]] Instant now() const { return loop_.now(); }
  [[nodiscard]] virtual WallTime date() const = 0;
  /// Whether the machine started so soon after `time` that the restart is what ended a job last seen then.
  [[nodiscard]] bool restarted_soon_after(WallTime time) const {
    return date() - processes_->age_of({}) - time < 15min;
  }

  /// Shared, since work off the loop may outlive the host.
  [[nodiscard]] const std::shared_ptr<const ProcessReader>& processes() const { return processes_; }
  /// Runs `task` once the process has ended. False if it has already, or cannot be watched.
  virtual bool when_ended(ProcessId process, EventLoop::Task task) = 0;
  /// Whether the daemon may signal this user's processes, and write to their terminals.
  [[nodiscard]] bool has_power_over(Uid user) const { return facts_.uid == kRoot || facts_.uid == user; }
  /// Reaches that very process or none. False if it has ended.
  virtual Result<bool> signal(ProcessId process, int number) = 0;
  /// Writes a line to a terminal if that is the user's, and never waits. Returns whether it took the line.
  virtual bool write_to_terminal(std::uint32_t device, Uid user, std::string_view line) = 0;
  /// Runs the admin's `notify` command.
  virtual void notify(const Incident& incident) = 0;

  /// As of the last `read_driver`. The reference stays valid, but pointers into it do not.
  [[nodiscard]] virtual const DriverView& driver() const = 0;
  /// Takes in the newest readings, and never waits.
  virtual void read_driver() = 0;
  /// Lets go of the driver until it is next read.
  virtual void rest_driver() = 0;
  /// Runs `task` once, when there may be something new to read.
  virtual void when_driver_speaks(EventLoop::Task task) = 0;
  virtual CardClaims& claims() = 0;
  virtual DeviceWall& wall() = 0;
  virtual std::unique_ptr<StackSampler> sample_stacks(StackSampler::Setup setup) = 0;

 private:
  EventLoop loop_;
  Facts facts_;
  std::shared_ptr<const ProcessReader> processes_;
};

}  // namespace gpuyard
