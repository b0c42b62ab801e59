#include "api/client.h"
#include "api/reservation_messages.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/output.h"
#include "cli/reports/job_ids.h"
#include "cli/table.h"

namespace gpuyard {
namespace {

struct QueueListing {
  std::vector<QueueEntry> queue;
};

void describe(Json& json, QueueListing& listing) { json("queue", listing.queue); }

std::string start_text(const QueueEntry& waiter, WallTime now) {
  // Where jobs are private, another user's estimate is left out.
  if (waiter.user.empty()) return "-";
  if (!waiter.estimated_start) return "unknown";
  if (*waiter.estimated_start <= now) return "now";
  return fmt::format("{} {}", waiter.estimate_basis == EstimateBasis::kEarlierRuns ? "in about" : "in",
                     duration_text(std::max<Duration>(*waiter.estimated_start - now, 1s)));
}

std::string queue_text(const Sharing& sharing) {
  if (sharing.queue.empty()) return "Nobody is waiting.\n";
  Table table{{">PLACE", "ID", "~USER", "~NAME", ">PID", "WANTS", ">TIME", ">WAITED", "STARTS", "WHY"},
              {"PID", "TIME", "WAITED", "PLACE"}};
  for (const QueueEntry& waiter : sharing.queue) {
    const std::string wants = waiter.fraction ? fmt::format("{} x {}", waiter.gpus, asked_size_text(*waiter.fraction))
                                              : counted(waiter.gpus, "GPU");
    table.add({std::to_string(waiter.place), waiter.id.value_or("-"), waiter.user.empty() ? "-" : waiter.user,
               waiter.name, waiter.pid == Pid{} ? "-" : std::to_string(raw(waiter.pid)),
               waiter.tasks > 1 ? fmt::format("{}, {} times", wants, waiter.tasks) : wants,
               waiter.time ? duration_text(*waiter.time) : "-", duration_text(sharing.node.time - waiter.since),
               start_text(waiter, sharing.node.time), waiter.reason});
  }
  const auto is_untold = [](const QueueEntry& waiter) { return !waiter.user.empty() && !waiter.estimated_start; };
  if (std::ranges::none_of(sharing.queue, is_untold)) return table.text();
  return table.text() +
         "A start is estimated only if the jobs ahead have a --time, or have run before under the same name.\n";
}

/// A job's id, or else Genv's, which may be any word and so outranks `last`.
Target target_named(const std::optional<std::string>& id) {
  Client client;
  Target typed{id, id};
  if (!id || lower_case(trim(*id)) != kLastJob || client.ask(EnvironmentRequest{typed})) return typed;
  return {job_id(client, *id)};
}

}  // namespace

int queue_command(Arguments& arguments) {
  bool json = false;
  arguments.flag("--json", json, "Print JSON");
  arguments.parse();
  const auto sharing = Client{}.ask_for<Sharing>(SharingRequest{}).or_throw();
  if (json) {
    print_json(QueueListing{sharing.queue});
  } else {
    print_wrapped(queue_text(sharing));
  }
  return 0;
}

int release_command(Arguments& arguments) {
  std::string id;
  arguments.positional("ID", id, "A job such as e17, a reservation such as r3, or an environment as `envs` lists it");
  arguments.parse();
  if (is_reservation_id(id)) {
    const auto ended = Client{}.ask_for<Unreserved>(UnreserveRequest{id});
    if (ended) {
      print(wants_json() ? to_json(*ended) + "\n"
                         : fmt::format("Released reservation {}.\n", join(ended->reservations, ", ")));
      return 0;
    }
    // Genv lets an environment go by any name, and so by one like a reservation's.
    if (!Client{}.ask(EnvironmentRequest{target_named(id)})) throw Failure{ended.error()};
  }
  const auto released = Client{}.ask_for<Departures>(ReleaseRequest{target_named(id)}).or_throw();
  if (wants_json()) {
    print_json(released);
    return 0;
  }
  for (const Departures::From& job : released.environments) {
    print_wrapped(fmt::format("Released job {}: {}\n", job.id, printable(job.url)));
    if (job.processes_on_gpus > 0) {
      print_wrapped(
          fmt::format("No process was stopped: {} of its processes can still use a GPU, now without a booking.\n",
                      job.processes_on_gpus));
    }
  }
  return 0;
}

int extend_command(Arguments& arguments) {
  std::optional<std::string> id;
  std::optional<std::string> more;
  arguments.positional("ID", id, "The job; inside one, it may be left out");
  arguments.positional("DURATION", more, "How much longer it may run, such as 1h");
  arguments.parse();
  if (!more) std::swap(id, more);
  if (!more) throw Failure{fail(Fault::kInvalid, "say how much more time, as in `{} e17 1h`", arguments.name())};
  const Duration extension = parse_duration(*more).or_throw();

  Client client;
  const auto before = client.ask_for<Grant>(EnvironmentRequest{target_named(id)}).or_throw();
  const WallTime end = before.environment->until.value_or(wall_now());
  const auto after = client.ask_for<Grant>(ExtendRequest{{.id = before.id}, end + extension}).or_throw();
  if (wants_json()) {
    print_json(after.environment.value_or(EnvironmentStatus{}));
    return 0;
  }
  print_wrapped(fmt::format("Job {} may now run until {}, which is {} from now.\n", after.id,
                            local_time_text(*after.environment->until), duration_text(*after.environment->time_left)));
  return 0;
}

}  // namespace gpuyard
