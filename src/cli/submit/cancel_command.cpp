#include <csignal>
#include <thread>

#include "api/reservation_messages.h"
#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/reports/job_ids.h"
#include "cli/submit/submit_commands.h"
#include "probe/procfs.h"
#include "probe/signals.h"

namespace gpuyard {
namespace {

/// For a daemon that is another user's, and not root's.
void stop_own_processes(std::vector<ProcessId> processes, bool at_once) {
  const auto send = [&](int signal) {
    for (const ProcessId process : processes) {
      if (const auto sent = signal_process(process, signal); !sent) say("{}", sent.error().message);
    }
  };
  if (!at_once) send(SIGTERM);
  for (const Instant kill_at = instant_now() + kGraceAfterCancel;
       !at_once && !processes.empty() && instant_now() < kill_at;) {
    std::this_thread::sleep_for(50ms);
    std::erase_if(processes, [](ProcessId process) { return !is_alive(process); });
  }
  send(SIGKILL);
}

/// Moves the reservations' ids out of the request. They are checked first, so that a wrong one cancels nothing.
std::vector<UnreserveRequest> take_reservations(Client& client, CancelRequest& request) {
  if (request.ids.empty()) return {{.name = request.name, .all = request.all}};
  std::vector<UnreserveRequest> taken;
  for (const std::string& id : request.ids) {
    if (is_reservation_id(id)) taken.push_back({id});
  }
  if (std::erase_if(request.ids, is_reservation_id) == 0) return taken;
  const std::vector<Reservation> all = client.ask_for<Sharing>(SharingRequest{}).or_throw().node.reservations;
  for (const UnreserveRequest& one : taken) {
    const auto found = std::ranges::find(all, one.id, &Reservation::id);
    if (found == all.end() || (found->uid != own_uid() && own_uid() != kRoot)) {
      throw Failure{fail(Fault::kNotFound, "there is no reservation {} of yours: `gpuyard gpus` lists them",
                         quote(one.id.value_or("")))};
    }
  }
  return taken;
}

std::string cancelled_text(const Cancelled& cancelled, std::size_t reservations) {
  constexpr std::size_t kMostNamed = 10;
  std::vector<std::string> parts;
  if (cancelled.running > 0) parts.push_back(counted(cancelled.running, "running job"));
  if (cancelled.waiting > 0) parts.push_back(counted(cancelled.waiting, "waiting job"));
  if (reservations > 0) parts.push_back(counted(reservations, "reservation"));
  if (parts.empty()) return "Nothing to cancel: no matching job of yours is waiting or running.\n";
  if (parts.size() == 3) parts = {parts[0] + ", " + parts[1], parts[2]};
  const bool names_them = !cancelled.ids.empty() && cancelled.ids.size() <= kMostNamed;
  return fmt::format("Cancelled {}{}.\n", join(parts, " and "), names_them ? ": " + join(cancelled.ids, ", ") : "");
}

}  // namespace

Cancelled cancel_jobs(Client& client, const CancelRequest& request) {
  auto cancelled = client.ask_for<Cancelled>(request, 1min).or_throw();
  stop_own_processes(std::exchange(cancelled.unsignalled, {}), request.kill);
  return cancelled;
}

int cancel_command(Arguments& arguments) {
  CancelRequest request;
  std::vector<std::string> words;
  bool json = false;
  arguments.positional("ID", words, "Jobs, tasks, arrays or reservations of yours");
  arguments.option("--name", "NAME", request.name, "All of yours with this name");
  arguments.flag("--all", request.all, "All of yours");
  arguments.flag("--kill", request.kill, "Send SIGKILL at once, with no SIGTERM first");
  arguments.flag("--json", json, "Print JSON");
  arguments.parse();
  if (std::ranges::count(std::array{!words.empty(), request.name.has_value(), request.all}, true) != 1)
    throw Failure{fail(Fault::kInvalid,
                       "say what to cancel in one way: by ids such as e17 or `last`, by --name NAME, or with --all")};

  Client client;
  if (!words.empty()) request.ids = required_job_ids(client, words);
  const std::vector<UnreserveRequest> unreserving = take_reservations(client, request);
  Cancelled cancelled = cancel_jobs(client, request);
  std::vector<std::string> reservations;
  for (const UnreserveRequest& one : unreserving)
    std::ranges::copy(client.ask_for<Unreserved>(one).or_throw().reservations, std::back_inserter(reservations));
  std::ranges::copy(reservations, std::back_inserter(cancelled.ids));
  if (request.name && cancelled.ids.empty() && cancelled.waiting == 0) {
    throw Failure{
        fail(Fault::kNotFound,
             "no job of yours named {} waits or runs: `gpuyard jobs --state waiting,running` lists those that do",
             quote(*request.name))};
  }
  print(json ? to_json(cancelled) + "\n"
             : wrapped_text(cancelled_text(cancelled, reservations.size()), stdout_width()));
  return 0;
}

}  // namespace gpuyard
