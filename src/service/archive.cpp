#include "service/archive.h"

#include "base/log.h"

namespace gpuyard {
namespace {

Result<std::string> attempt(const Archive::Work& work, History* history) {
  if (history == nullptr) return fail(Fault::kUnavailable, "the daemon is stopping: try again once it is back");
  try {
    try {
      return work(*history);
    } catch (const Damage& damage) {
      history->recover(damage);
      return fail(Fault::kUnavailable,
                  "the history was damaged, and has been replaced by what could be read of it: try again");
    }
  } catch (const Failure& failure) {
    return failure.error;
  } catch (const std::exception& error) {
    return Error{Fault::kUnavailable, error.what()};
  }
}

}  // namespace

void stage_all(History& history, std::vector<JobUpdate> updates) {
  for (JobUpdate& update : updates) history.jobs().stage(std::move(update));
}

Archive::Archive(EventLoop loop, std::unique_ptr<History> history)
    : loop_(std::move(loop)), history_(std::make_shared<std::unique_ptr<History>>(std::move(history))) {}

void Archive::submit(Work work, Done done) {
  if (!done) {
    done = [this](const Result<std::string>& result) {
      // A full disk fails every checkpoint in the same way.
      const std::string problem = result ? "" : result.error().message;
      if (problem == std::exchange(last_problem_, problem)) return;
      say("{}", result ? "the history is being saved again" : problem + ". Jobs go on, and are saved once that works");
    };
  }
  if (backlog() == 0) last_progress_ = instant_now();
  worker_.post([this, loop = loop_, history = history_, work = std::move(work), done = std::move(done)]() mutable {
    loop.post([this, done = std::move(done), result = attempt(work, history->get())]() mutable {
      last_progress_ = instant_now();
      done(std::move(result));
    });
  });
}

bool Archive::failing() const {
  constexpr Duration kLongestTask = 30s;
  return !last_problem_.empty() || (backlog() > 0 && instant_now() - last_progress_ > kLongestTask);
}

void Archive::checkpoint(std::vector<JobUpdate> updates, const Retention& retention) {
  submit([this, loop = loop_, updates = std::move(updates), retention](History& history) mutable {
    stage_all(history, std::move(updates));
    // First, since it may free the space that the commit needs.
    bool has_more = false;
    try {
      has_more = history.pruner().prune(retention, history.pruner().trusted_time(wall_now(), instant_now()));
    } catch (const Failure&) {
      history.commit();
      throw;
    }
    history.commit();
    // Behind whatever has come meanwhile.
    if (has_more) loop.post([this, retention] { checkpoint({}, retention); });
    return "";
  });
}

void Archive::close(std::vector<JobUpdate> updates, EventLoop::Task done) {
  submit([updates = std::move(updates)](History& history) mutable {
    stage_all(history, std::move(updates));
    history.commit();
    return "";
  });
  worker_.post([loop = loop_, history = history_, done = std::move(done)] {
    history->reset();
    loop.post(done);
  });
}

}  // namespace gpuyard
