#include "node/submissions/cancellations.h"

#include <csignal>

#include "base/text.h"

namespace gpuyard {
namespace {

// The wrapper ends the job with the command's status, unless it is stopped or stuck.
constexpr Duration kTimeForTheWrappersWord = 10s;

/// Such a server has its owner's other work in it, even if this job happened to start it.
bool is_terminal_server(const Process& process) {
  return process.name == "tmux: server" || lower_case(process.name) == "screen";
}

}  // namespace

std::vector<std::string> Cancellations::chosen_by(Uid caller, const CancelRequest& request) const {
  std::vector<std::string> ids = request.ids;
  std::set<std::int64_t> numbers;
  const auto is_meant = [&](Uid owner, const std::string& name) {
    return owner == caller && (request.all || request.name == name);
  };
  for (const auto& [number, submission] : parts_.submissions.all()) {
    if (is_meant(submission.uid, submission.request.name)) numbers.insert(number);
  }
  for (const auto& [key, environment] : parts_.environments.all()) {
    const Job& job = environment.job();
    if (!job.is_run && std::ranges::count(request.ids, job.id) > 0) {
      throw Failure{
          fail(Fault::kInvalid,
               "job {0} belongs to a shell or a notebook: exit that, or end its booking with `gpuyard release {0}`",
               job.id)};
    }
    if (job.is_run && is_meant(job.uid, job.name))
      numbers.insert(parse_submitted_id(job.id).value_or(SubmittedId{}).number);
  }
  for (const std::int64_t number : numbers) ids.push_back(SubmittedId{number}.text());
  return ids;
}

Cancelled Cancellations::cancel(Uid caller, const CancelRequest& request, const Snapshot& snapshot) {
  const std::vector<std::string> ids = chosen_by(caller, request);
  Cancelled result{.waiting = dismiss_waiting_runs(caller, request)};
  parts_.environments.discover(snapshot);
  for (const std::string& id : ids) {
    const std::size_t before = result.waiting + result.running;
    const Submission* waiting = parts_.submissions.find(id);
    const std::string remark =
        waiting == nullptr || waiting->uid == caller ? "cancelled by its owner" : "cancelled by root";
    result.waiting += parts_.submissions.close(id, request.failure ? JobState::kFailed : JobState::kCancelled,
                                               valid_utf8(request.failure.value_or(remark), kLongestRemark));
    for (const auto& [key, environment] : parts_.environments.all()) {
      const Job& job = environment.job();
      if (request.failure || !is_covered_by(job.id, id)) continue;
      const WallTime now = environment.live().time_at(snapshot.now);
      Cancellation order = environment.booking().cancellation.value_or(
          Cancellation{now + kGraceAfterCancel, !environment.state().finished, caller != job.uid});
      if (request.kill) order.kill_at = std::min(order.kill_at, now);
      parts_.commit.impose({.job_id = job.id, .cancellation = order}, snapshot);
      ++result.running;
      if (!parts_.host.has_power_over(job.uid))
        std::ranges::copy(processes_of(environment, snapshot), std::back_inserter(result.unsignalled));
    }
    if (result.waiting + result.running > before) result.ids.push_back(id);
  }
  patrol(snapshot);
  return result;
}

/// A `run --wait` has no id yet, so only a name or `all` can mean it.
std::size_t Cancellations::dismiss_waiting_runs(Uid caller, const CancelRequest& request) {
  std::erase_if(dismissed_, [&](ProcessId process) { return !parts_.host.processes()->is_alive(process); });
  std::vector<ProcessId> meant;
  for (const Waiter& waiter : parts_.waiting_room.waiters()) {
    if (waiter.asker.uid == caller && (request.all || request.name == waiter.name) &&
        !parts_.starters.job_of(waiter.process.pid))
      meant.push_back(waiter.process);
  }
  for (const ProcessId process : meant) {
    if (!parts_.waiting_room.leave(process.pid, false)) dismissed_.insert(process);
  }
  return meant.size();
}

void Cancellations::check_waiter(Pid waiter) {
  const auto found = std::ranges::find(dismissed_, waiter, &ProcessId::pid);
  if (found == dismissed_.end() || !parts_.host.processes()->is_alive(dismissed_.extract(found).value())) return;
  throw Failure{fail(Fault::kRefused, "the request was cancelled")};
}

/// Its members, and those of the runs inside it. The wrappers are left out, since they report on the rest.
std::vector<ProcessId> Cancellations::processes_of(const Environment& job, const Snapshot& snapshot) const {
  const auto is_on_its_gpus = [&](Pid pid) {
    return std::ranges::any_of(job.booking().cards, [&](const EnvironmentBooking::Card& card) {
      const Gpu* gpu = find_gpu(snapshot.driver->gpus, card.uuid);
      return gpu != nullptr && std::ranges::count(listed_on(*gpu), pid, &GpuProcess::pid) > 0;
    });
  };
  const auto is_beneath_a_terminal_server = [&](const Process& process) {
    bool found = false;
    walk_up(process, std::bind_front(&ProcessReader::process, parts_.host.processes()), [&](const Process& ancestor) {
      if (ancestor.id <= job.booking().wrapper) return false;
      found = is_terminal_server(ancestor);
      return !found;
    });
    return found;
  };
  std::vector<ProcessId> processes;
  std::set<std::string> family;
  // A parent is older than its children, and so comes first.
  for (const auto& [key, environment] : parts_.environments.all()) {
    const bool is_inside = family.contains(environment.booking().parent) && environment.job().uid == job.job().uid;
    if (&environment != &job && !is_inside) continue;
    family.insert(environment.job().id);
    for (const Process& member : parts_.environments.living_members(environment)) {
      const bool is_spared = is_beneath_a_terminal_server(member) && (is_inside || !is_on_its_gpus(member.id.pid));
      if (!environment.booking().is_signal_witness(member) && !is_spared) processes.push_back(member.id);
    }
  }
  return processes;
}

void Cancellations::patrol(const Snapshot& snapshot) {
  std::erase_if(terminated_, [&](JobKey job) { return !parts_.environments.all().contains(job); });
  for (const auto& [key, environment] : parts_.environments.all()) {
    if (const auto order = environment.booking().cancellation; order && !environment.booking().release)
      follow(environment, *order, snapshot);
  }
}

void Cancellations::follow(const Environment& job, const Cancellation& order, const Snapshot& snapshot) {
  parts_.environments.discover(snapshot);
  const Duration overdue = job.live().time_at(snapshot.now) - order.kill_at;
  const std::vector<ProcessId> processes = processes_of(job, snapshot);
  if (processes.empty()) {
    const bool only_spared_are_left =
        job.phase() == Environment::Phase::kLeftovers && !parts_.environments.living_members(job).empty();
    if (only_spared_are_left || overdue > kTimeForTheWrappersWord)
      parts_.commit.impose({.job_id = job.job().id, .release = "cancelled"}, snapshot);
    return;
  }
  if (!parts_.host.has_power_over(job.job().uid)) return;
  // What a command starts in order to clean up after itself has until the end of the grace.
  const bool is_first = terminated_.insert(job.job().key).second;
  if (!is_first && overdue < 0s) return;
  for (const ProcessId process : processes) {
    (void)parts_.host.signal(process, overdue < 0s ? SIGTERM : SIGKILL);
    // One that was suspended with Ctrl-Z could not act on it.
    if (parts_.host.processes()->stat(process.pid).value_or(ProcessStat{}).state == 'T')
      (void)parts_.host.signal(process, SIGCONT);
  }
}

}  // namespace gpuyard
