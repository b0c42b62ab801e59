#pragma once

#include "history/history.h"
#include "server/background.h"

namespace gpuyard {

/// What a crash can lose of running jobs' samples. Shorter would multiply the bytes written.
constexpr Duration kBetweenCheckpoints = 8s;

/// The history, on a thread of its own, so that a slow disk or a long answer delays no sample.
class Archive {
 public:
  Archive(const EventLoop& loop, std::unique_ptr<History> history);

  /// Runs `work(history)` after all earlier work. Then `done` gets a Result with its value, on the loop.
  template <class Work, class Done>
  void submit(Work work, Done done) {
    if (backlog() == 0) last_progress_ = loop_.now();
    thread_.run(
        [history = history_, work = std::move(work)]() mutable {
          return outcome_of([&] { return attempt(work, history->get()); });
        },
        [this, done = std::move(done)](auto&& outcome) mutable {
          last_progress_ = loop_.now();
          done(std::forward<decltype(outcome)>(outcome));
        });
  }
  /// Runs `work`, which stages something, and commits that so that it outlasts the daemon. A failure is logged, and
  /// the next commit tries again. `if_saved` runs only on success.
  void save(std::function<void(History&)> work, EventLoop::Task if_saved = {});
  void after_earlier_work(EventLoop::Task task);

  /// Stages the updates, commits all that is staged, and prunes.
  void checkpoint(std::vector<JobUpdate> updates, const Retention& retention);
  /// Commits for the last time and closes the file.
  void close(std::vector<JobUpdate> updates, EventLoop::Task done);

  /// Whether so much is waiting that more would only pile up.
  [[nodiscard]] bool stuck() const { return backlog() > kMostWaiting; }
  [[nodiscard]] std::size_t backlog() const { return thread_.backlog(); }
  /// Whether the last save failed, or nothing has come back for long.
  [[nodiscard]] bool failing() const;

 private:
  static constexpr std::size_t kMostWaiting = 2048;

  template <class Work>
  static auto attempt(Work& work, History* history) {
    if (history == nullptr)
      throw Failure{fail(Fault::kUnavailable, "the daemon is stopping: try again once it is back")};
    try {
      return work(*history);
    } catch (const Damage& damage) {
      history->recover(damage);
      throw Failure{fail(Fault::kUnavailable,
                         "the history was damaged, and has been replaced by what could be read of it: try again")};
    }
  }

  template <class Value>
  void log_outcome(const Result<Value>& outcome);

  EventLoop loop_;
  std::shared_ptr<std::unique_ptr<History>> history_;  // Empty once closed.
  Background thread_;
  std::string last_problem_;
  Instant last_progress_;
};

void stage_all(History& history, std::vector<JobUpdate> updates);

}  // namespace gpuyard
