#include "service/archive.h"

#include "base/log.h"

namespace gpuyard {

void stage_all(History& history, std::vector<JobUpdate> updates) {
  for (JobUpdate& update : updates) history.jobs().stage(std::move(update));
}

Archive::Archive(const EventLoop& loop, std::unique_ptr<History> history)
    : loop_(loop), history_(std::make_shared<std::unique_ptr<History>>(std::move(history))), thread_(loop) {}

/// A full disk fails every save in the same way, so only a change is logged.
template <class Value>
void Archive::log_outcome(const Result<Value>& outcome) {
  const std::string problem = outcome ? "" : outcome.error().message;
  if (problem == std::exchange(last_problem_, problem)) return;
  say("{}", outcome ? "the history is being saved again" : problem + ". Jobs go on, and are saved once that works");
}

void Archive::save(std::function<void(History&)> work, EventLoop::Task if_saved) {
  submit(
      [work = std::move(work)](History& history) {
        work(history);
        history.commit(History::Outlasting::kTheDaemon);
      },
      [this, if_saved = std::move(if_saved)](const Result<>& saved) {
        log_outcome(saved);
        if (saved && if_saved) if_saved();
      });
}

void Archive::after_earlier_work(EventLoop::Task task) {
  submit([](History& /*history*/) {}, [task = std::move(task)](const Result<>& /*outcome*/) { task(); });
}

bool Archive::failing() const {
  constexpr Duration kLongestTask = 30s;
  return !last_problem_.empty() || (backlog() > 0 && loop_.now() - last_progress_ > kLongestTask);
}

void Archive::checkpoint(std::vector<JobUpdate> updates, const Retention& retention) {
  submit(
      [updates = std::move(updates), retention](History& history) mutable {
        stage_all(history, std::move(updates));
        // Pruning comes first, since it may free the space that the commit needs.
        bool has_more = false;
        try {
          has_more = history.pruner().prune(retention, history.pruner().trusted_time(wall_now(), instant_now()));
        } catch (const Failure&) {
          history.commit();
          throw;
        }
        history.commit();
        return has_more;
      },
      [this, retention](const Result<bool>& has_more) {
        log_outcome(has_more);
        if (has_more && *has_more) checkpoint({}, retention);
      });
}

void Archive::close(std::vector<JobUpdate> updates, EventLoop::Task done) {
  submit(
      [updates = std::move(updates)](History& history) mutable {
        stage_all(history, std::move(updates));
        history.commit();
      },
      [this](const Result<>& saved) { log_outcome(saved); });
  thread_.run([history = history_] { return outcome_of([&] { history->reset(); }); },
              [done = std::move(done)](const Result<>& /*closed*/) { done(); });
}

}  // namespace gpuyard
