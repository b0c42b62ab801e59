#pragma once

#include "node/booking/booking_request.h"
#include "node/exit_watch.h"
#include "service/archive.h"
#include "share/queue_plan.h"

namespace gpuyard {

constexpr std::ptrdiff_t kMostWaitersOfAUser = 1000;

/// The queue, and the requests of those in it.
///
/// A place belongs to a process. Its request is parked, unanswered, until its turn comes or there is something to tell
/// it; then it asks again. GPUs are booked only in answer to such a request, so a process that has stopped asking keeps
/// its place and holds up nobody.
class WaitingRoom {
 public:
  static constexpr std::string_view kSettingsFolder = "queue";

  WaitingRoom(Host& host, ExitWatch& exits, Archive& archive) : host_(host), exits_(exits), archive_(archive) {}

  /// Takes over the queue that an earlier daemon saved, without those who are gone or `served`.
  void resume(std::span<const std::string> saved, const std::function<bool(ProcessId)>& served);
  /// Puts the waiter in the queue, or keeps its place. Throws Failure if its user has too many there.
  void admit(Waiter waiter, std::string reason, BookingRequest request);
  /// Does nothing for a process that is not in the queue. Returns whether it had a request here, which is refused.
  bool leave(Pid pid, bool had_its_turn);
  /// Sorts the queue by what each user holds now. Call it before anybody is admitted.
  void arrange(std::span<const GpuStatus> gpus, WallTime date);
  /// Plans the queue, and hands out the parked requests that need wait no longer.
  std::vector<BookingRequest> take_due(std::vector<GpuStatus> gpus, const Schedule& schedule);
  /// Drops the waiters whose process has ended.
  void drop_dead();
  /// Call about once a second. Answers the parked requests that have something to hear, or have waited long enough.
  void keep_time();

  [[nodiscard]] const Queue& queue() const { return queue_; }
  std::span<Waiter> waiters() { return queue_.waiters(); }
  [[nodiscard]] std::vector<QueueEntry> listing() const;
  /// Each idle job that somebody waited for when the queue was last planned, with the first such waiter.
  [[nodiscard]] const std::map<std::string, Waiter>& waiting_for_idle() const { return waiting_for_idle_; }

 private:
  struct Seat {
    ProcessId process;
    std::string reason;
    std::optional<BookingRequest> parked;
    std::optional<Instant> heard;  // When it last asked or was answered. Absent if it has been suspended since.
    std::size_t told_place = 0;
  };

  void tell(Seat& seat, std::size_t place, Duration pause = {});
  [[nodiscard]] bool is_listening(const Seat& seat) const;
  void save(Pid pid, std::optional<std::string> text, EventLoop::Task then);

  Host& host_;
  ExitWatch& exits_;
  Archive& archive_;
  Queue queue_;
  std::unordered_map<Pid, Seat> seats_;
  std::map<std::string, Waiter> waiting_for_idle_;
};

}  // namespace gpuyard
