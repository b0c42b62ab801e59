// `attach`, `detach` and `status`. The hook updates the shell's variables after the first two.

#include "base/log.h"
#include "base/text.h"
#include "cli/booking/booking.h"
#include "cli/genv/environment_json.h"
#include "cli/genv/refusal.h"
#include "cli/json_output.h"
#include "cli/output.h"
#include "cli/shell/shell_commands.h"
#include "cli/shell/shell_variables.h"

namespace gpuyard {
namespace {

std::string environment_status_text(const EnvironmentStatus& environment) {
  const EnvironmentConfig& config = environment.config;
  return fmt::format(
      "Environment is active ({})\n{}\n\nConfiguration\n    Name: {}\n    Device count: {}\n"
      "    GPU memory capacity: {}\n\n",
      printable(environment.eid),
      environment.gpus.empty() ? "Detached from GPUs" : "Attached to GPUs at indices " + attached_labels(environment),
      printable(config.name.value_or("N/A")), config.gpus ? std::to_string(*config.gpus) : "N/A",
      printable(config.gpu_memory.value_or("N/A")));
}

}  // namespace

int attach_command(Arguments& arguments) {
  std::optional<std::string> count;
  bool configured = false;
  bool refresh = false;
  arguments.flag("--config", configured, "Have as many GPUs as `config gpus` says; the default");
  arguments.option("--count", "N", count, "Have at least this many GPUs");
  arguments.also_spelled("--gpus", "--count");
  const ChoiceFlags choice{arguments};
  arguments.flag("--refresh", refresh, "Book nothing, and only set this shell's variables again");
  const std::array<std::string, 4> ways{"--config", "--count", "--index", "--refresh"};
  for (std::size_t one = 0; one < ways.size(); ++one) {
    for (std::size_t other = 0; other < one; ++other) arguments.excludes(ways[one], ways[other]);
  }
  arguments.parse();
  AttachRequest request{{}, choice.choice()};
  if (count) request.gpus = parse_count(*count, "--count").or_throw();

  Client client;
  const Grant current = required_environment(client);
  if (refresh) {
    if (wants_json()) print(environment_json(current));
    return 0;
  }
  request.id = current.id;
  const bool has_number = count || !request.indices.empty() || current.environment->config.gpus;
  if (!has_number && (request.gpu_type || request.min_memory)) request.gpus = 1;
  const auto grant = await_grant(client, request_line(request));
  if (!grant) end_refused(grant.error(), request);
  if (!has_number && grant->environment->gpus.empty() && ::isatty(STDERR_FILENO) == 1)
    say("no number of GPUs is configured, so none was booked; `{} --count 1` books one", arguments.name());
  if (wants_json()) print(environment_json(*grant));
  return 0;
}

int detach_command(Arguments& arguments) {
  std::optional<std::string> index;
  arguments.option("--index", "I[,I...]", index, "Give up only these GPUs, rather than all");
  arguments.parse();
  DetachRequest request;
  if (index) {
    for (const std::string_view name : split(*index, ',')) request.indices.emplace_back(trim(name));
    if (request.indices.empty()) throw Failure{fail(Fault::kInvalid, "--index names no GPU: write one such as 0")};
  }
  Client client;
  request.id = required_environment(client).id;
  const Grant grant = await_grant(client, request_line(request)).or_throw();
  if (wants_json()) print(environment_json(grant));
  return 0;
}

int status_command(Arguments& arguments) {
  arguments.parse();
  Client client;
  const auto grant = live_environment(client);
  if (wants_json()) {
    print(environment_json(grant));
  } else {
    print(grant ? environment_status_text(*grant->environment) : "Environment is not active\n");
    // Genv's layout has only Genv's id.
    if (grant && ::isatty(STDERR_FILENO) == 1) say("this environment is job {}", grant->id);
  }
  return 0;
}

}  // namespace gpuyard
