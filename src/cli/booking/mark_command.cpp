#include "api/connection.h"
#include "api/locations.h"
#include "api/messages.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/reports/job_ids.h"

namespace gpuyard {

int mark_command(Arguments& arguments) {
  std::optional<std::string> job;
  std::vector<std::string> words;
  arguments.option("--job", "ID", job, "A running job of yours on this machine; by default, the one that you are in");
  arguments.text(words, "TEXT");
  arguments.parse();
  MarkRequest request{.text = valid_utf8(join(words, " "), kLongestMark), .time = instant_now()};
  if (trim(request.text).empty())
    throw Failure{fail(Fault::kInvalid, "TEXT is required, as in `gpuyard mark epoch 3`")};
  if (job) {
    Client client;
    request.ids = {job_id(client, *job)};
  }
  for (const char* variable : {kJobVariable, "SLURM_JOB_ID"}) {
    if (auto id = job ? std::nullopt : environment_variable(variable)) request.ids.push_back(std::move(*id));
  }
  const bool inside_job = !job && !request.ids.empty();

  // No daemon is started, since a new one would know nothing of the job.
  const std::string socket = environment_variable(kDaemonVariable).value_or(chosen_locations().socket);
  auto connection = Connection::open(socket);
  const auto reply = connection ? connection->exchange(request_line(request), 1s) : std::nullopt;
  const auto error = reply ? error_in(*reply) : fail_errno("no answer from the daemon at {}", printable(socket));
  if (error) {
    tell_failure(fail(error->fault, "nothing was marked: {}", error->message));
    // A script under `set -e` must not fail for the sake of a label.
    return inside_job ? 0 : 1;
  }
  if (wants_json()) print_json(JsonField{"marked", request.text});
  return 0;
}

}  // namespace gpuyard
