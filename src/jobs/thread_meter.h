#pragma once

#include <functional>
#include <map>
#include <span>

#include "model/crew.h"
#include "model/series.h"

namespace gpuyard {

/// What the main threads of a job's processes on GPUs, and of their workers, do with their time.
///
/// The kernel counts the time that a thread runs, and the time that it waits for a core. The rest is taken to be like
/// the last sleep that a sample saw: on I/O or not.
class ThreadMeter {
 public:
  using ReadCores = std::function<std::optional<CoreTimes>(std::span<const Pid>)>;

  /// `processes` are in order of birth, and `on_gpus` has the place of each one's GPU. The row has its CPU use already.
  /// `idle_share` is of the GPUs, from 0 to 1.
  void update(std::span<const ProcessUsage> processes, const std::map<Pid, int>& on_gpus,
              std::optional<double> idle_share, const ReadCores& read_cores, Row& row);

  /// The living processes, as of the last update.
  [[nodiscard]] const std::vector<CrewMember>& crew() const { return crew_; }

 private:
  struct Seen {
    ProcessId id;
    std::optional<MainThread> thread;
    double own_seconds = 0;
    std::optional<double> written_bytes;
    bool sleeps_on_io = false;
    bool works = false;  // It has used the CPU since it was first seen.
  };
  /// Mean numbers of threads.
  struct States {
    double running = 0;
    double waiting = 0;
    double blocked = 0;
    double asleep = 0;

    [[nodiscard]] double count() const { return running + waiting + blocked + asleep; }
    void add(const Seen& before, const Seen& now, double seconds);
  };

  std::vector<const Seen*> see(std::span<const ProcessUsage> living, const std::vector<Seen>& earlier);
  void muster(std::span<const ProcessUsage> processes, const std::map<Pid, int>& on_gpus);
  void look_at_cores(std::span<const Pid> waiters, const ReadCores& read_cores, double seconds, Row& row);

  std::vector<Seen> seen_;  // Of the crew, in its order.
  std::vector<CrewMember> crew_;
  std::optional<WallTime> updated_;
  std::optional<CoreTimes> cores_;
  bool has_written_while_idle_ = false;
};

}  // namespace gpuyard
