#pragma once

#include "base/worker.h"
#include "history/history.h"
#include "server/event_loop.h"

namespace gpuyard {

/// The history, on a thread of its own: a slow disk or a long answer delays no sample.
class Archive {
 public:
  using Work = std::function<std::string(History&)>;
  using Done = std::function<void(Result<std::string>)>;

  Archive(EventLoop loop, std::unique_ptr<History> history);

  /// Runs `work` after all earlier work, then `done` on the loop. Without `done`, a failure is logged.
  void submit(Work work, Done done = {});
  /// Stages the updates, commits all that is staged, and prunes.
  void checkpoint(std::vector<JobUpdate> updates, const Retention& retention);
  /// Commits for the last time and closes the file.
  void close(std::vector<JobUpdate> updates, EventLoop::Task done);
  /// Whether so much is waiting that more would only pile up.
  [[nodiscard]] bool stuck() const { return worker_.backlog() > kMostWaiting; }
  [[nodiscard]] std::size_t backlog() const { return worker_.backlog(); }
  [[nodiscard]] const EventLoop& loop() const { return loop_; }
  /// Whether the last save failed, or nothing has come back for long.
  [[nodiscard]] bool failing() const;

 private:
  static constexpr std::size_t kMostWaiting = 2048;

  EventLoop loop_;
  std::shared_ptr<std::unique_ptr<History>> history_;  // Empty once closed.
  Worker worker_;
  std::string last_problem_;
  Instant last_progress_;
};

void stage_all(History& history, std::vector<JobUpdate> updates);

}  // namespace gpuyard
