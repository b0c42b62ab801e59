#pragma once

#include "api/sharing_messages.h"
#include "node/environments/exit_watch.h"
#include "service/archive.h"
#include "share/queue.h"

namespace gpuyard {

/// The line, and the clients in it. A place belongs to a process, which asks again and again: its request is held
/// back until its turn comes or a few seconds have passed. GPUs are booked only in answer to such a request.
class WaitingRoom {
 public:
  static constexpr const char* kSetting = "line";
  using Survey = std::function<std::vector<GpuStatus>()>;
  using Tell = std::function<void(Waiting)>;

  WaitingRoom(const EventLoop& loop, Archive& archive, Survey survey);

  /// Takes over the line that an earlier daemon saved, but for those who are gone or `served`.
  void resume(const std::string& saved, const std::function<bool(ProcessId)>& served);

  /// If this process is in line and must go on waiting, returns true, and later calls `its_turn` or else `tell`.
  bool hold(ProcessId process, EventLoop::Task its_turn, Tell tell);
  /// Puts the waiter in line and gives what it can have now. Unless that is nothing for now, it leaves again.
  Result<Placement> try_turn(Waiter waiter, std::vector<GpuStatus> gpus);
  /// Once its place is on disk.
  void tell_place(ProcessId process, Tell tell);
  /// Gives the line what is its due, and returns the GPUs that it keeps from everybody else.
  std::set<std::size_t> serve_first(std::vector<GpuStatus>& gpus);

  /// GPUs may have come free. Many calls at once cost one survey.
  void look_again();
  /// For one that gives up and lives on, such as a notebook's kernel.
  void withdraw(ProcessId process);
  [[nodiscard]] std::vector<QueueEntry> listing() const;

 private:
  struct Seat {
    Instant heard;
    std::optional<Placement> placement;  // By the last plan.
    std::shared_ptr<EventLoop::Task> its_turn;
    bool has_waited = false;
  };

  void leave(ProcessId process, bool had_its_turn);
  [[nodiscard]] Waiting waiting_of(ProcessId process) const;
  void save();

  EventLoop loop_;
  Archive& archive_;
  Survey survey_;
  ExitWatch exits_;
  Queue line_;
  std::map<ProcessId, Seat> seats_;
  std::vector<EventLoop::Task> after_next_save_;
  bool saving_ = false;
  bool looking_ = false;
};

}  // namespace gpuyard
