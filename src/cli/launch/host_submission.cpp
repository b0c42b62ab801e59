#include "cli/launch/host_submission.h"

#include <thread>

#include "cli/notify/logout_warning.h"
#include "cli/shell/shell_variables.h"
#include "cli/submit/runner.h"
#include "cli/submit/start_gate.h"

namespace gpuyard {
namespace {

// A runner needs a moment to bring a job to the queue, even where a GPU is free.
constexpr Duration kTimeToReachTheQueue = 15s;
constexpr Duration kTimeToOpenTheLog = 5s;

Started started_from(const SubmittedJob& job) {
  return {.id = job.id, .url = job.url, .log = job.log, .tasks = job.tasks};
}

/// Why the job cannot start now. Nothing while it may still be on its way to the queue.
std::optional<std::string> obstacle_of(Client& client, const std::string& id, Duration waited) {
  const auto sharing = client.ask_for<Sharing>(SharingRequest{});
  if (!sharing) return std::nullopt;
  for (const QueueEntry& entry : sharing->queue) {
    if (entry.id == id && (entry.pid != Pid{} || waited > kTimeToReachTheQueue)) return entry.reason;
  }
  if (waited > 2 * kTimeToReachTheQueue) return "your earlier jobs are ahead of it";
  return std::nullopt;
}

/// Returns once the job has its GPUs.
void await_gpus(const OrderHolder& holder, Client& client, const std::string& id) {
  const Instant began = instant_now();
  for (bool is_in_queue = false;;) {
    const Duration waited = instant_now() - began;
    if (holder.user_has_left(std::clamp<Duration>(waited / 10, 20ms, 500ms)))
      throw Failure{{Fault::kRefused, "the connection has ended"}};
    auto answer = client.ask_for<Progress>(ProgressRequest{id});
    if (!answer && client.was_cut_off() && is_in_queue) continue;
    const Progress job = std::move(answer).or_throw();
    if (job.state == JobState::kRunning) return;
    if (job.is_over()) {
      const auto report = client.ask_for<JobReport>(ReportRequest{{.id = id}}).or_throw();
      throw Failure{fail(Fault::kRefused, "job {} did not start: {}", id, report.outcome.value_or("it was cancelled"))};
    }
    resume_runner();
    const auto obstacle = is_in_queue ? std::nullopt : obstacle_of(client, id, waited);
    if (!obstacle) continue;
    if (!holder.order().booking.wait)
      throw Failure{fail(Fault::kRefused, "it cannot start now: {}. `remote submit` would wait", *obstacle)};
    holder.tell(LinkFrame::kInLine, "waiting in the queue: " + *obstacle);
    is_in_queue = true;
  }
}

void submit_and_see_it_start(OrderHolder& holder, Client& client, JobRecipe recipe) {
  StartGate gate;
  const SubmittedJob job = submit_job(client, std::move(recipe), &gate);
  Started started = started_from(job);
  try {
    await_gpus(holder, client, job.id);
    const auto grant = client.ask_for<Grant>(EnvironmentRequest{{.id = job.id}}).or_throw();
    if (grant.environment) started.gpus = attached_labels(*grant.environment);
    holder.await_start();
    gate.open().or_throw();
  } catch (const Failure&) {
    // If the daemon is away, the gate keeps the command from running.
    (void)client.ask(CancelRequest{.ids = {job.id}});
    throw;
  }
  if (const auto watched = have_owner_told(client.locations(), job.id); !watched)
    holder.remark(watched.error().message);
  const Instant deadline = instant_now() + kTimeToOpenTheLog;
  while (::access(job.log.c_str(), F_OK) != 0 && instant_now() < deadline) std::this_thread::sleep_for(5ms);
  holder.tell_started(started);
}

}  // namespace

void submit_order(OrderHolder& holder) {
  Client client;
  const SubmitFlags flags = holder.order().submission.value_or(SubmitFlags{});
  JobRecipe recipe = flags.recipe(client, holder.booking(), holder.command());
  if (auto warning = logout_warning()) holder.remark(std::move(*warning));
  if (holder.user_has_left(0s)) return;
  if (holder.order().detach) return submit_and_see_it_start(holder, client, std::move(recipe));
  holder.await_start();
  holder.tell_started(started_from(submit_job(client, std::move(recipe))));
}

}  // namespace gpuyard
