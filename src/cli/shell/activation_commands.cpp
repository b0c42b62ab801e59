// `activate` and `deactivate`. Their stdout is code for the shell that the hook names with --shell.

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

constexpr std::size_t kLongestActivationName = 4096;

/// What the hook adds to the user's words.
class HookFlags {
 public:
  explicit HookFlags(Arguments& arguments) : command_(arguments.name()) {
    arguments.help_to_stderr();
    arguments.option("--shell", "PID", pid_, "");
    arguments.option("--dialect", "SHELL", dialect_, "");
  }

  [[nodiscard]] Pid shell() const {
    if (!pid_) end_with_line(Fault::kInvalid, missing_hook_text(command_.substr(0, command_.find(' '))));
    if (const auto pid = to_number<std::int32_t>(*pid_); pid && *pid > 0) return Pid{*pid};
    throw Failure{fail(Fault::kInvalid, "cannot read --shell {}: write the shell's process id", quote(*pid_))};
  }

  [[nodiscard]] Dialect dialect() const { return dialect_of(dialect_.value_or("sh")); }

 private:
  std::string command_;
  std::optional<std::string> pid_;
  std::optional<std::string> dialect_;
};

bool stderr_is_terminal() { return ::isatty(STDERR_FILENO) == 1; }

/// A shell that only inherited its environment, as tmux's panes do, may have one of its own.
void make_way_for_activation(Client& client, Pid shell, ShellCode& code) {
  if (!named_environment()) return;
  const auto current = live_environment(client);
  if (!current) return leave_environment(Leaving::kUnawares, code);
  if (std::ranges::count(current->environment->holders, shell) == 0) return;
  const std::string remedy = "\n`gpuyard attach --count N` books GPUs for it, and `gpuyard deactivate` leaves it";
  end_with_line(Fault::kRefused, "Already running in an active environment" + (stderr_is_terminal() ? remedy : ""));
}

/// Genv says nothing here, so under its name only a person at a terminal is told.
void tell_if_nothing_is_booked(const Arguments& arguments, const Grant& grant) {
  if (!grant.environment->gpus.empty() || (arguments.name() == "genv activate" && !stderr_is_terminal())) return;
  say("no GPU was booked for job {}. Book one with `gpuyard attach --count 1`, or next time add `--gpus 1` to "
      "`activate`",
      grant.id);
}

void tell_departure(const Departures::From& job) {
  say_what_is_left(job.id, job.leftovers);
  if (!stderr_is_terminal()) return;
  if (job.holders_left > 0)
    say("job {} keeps its booking, since it still has {}", job.id, counted(job.holders_left, "other process"));
  say("job {}{}: {}", job.id, job.ended ? " ended" : "", printable(job.url));
}

}  // namespace

int activate_command(Arguments& arguments) {
  ActivateRequest request;
  EnvironmentConfig config;
  std::optional<std::string> gpus;
  bool no_prompt = false;
  bool no_attach = false;
  bool no_load = false;
  arguments.option("--gpus", "N", gpus, "How many GPUs to book; none by default");
  arguments.option("--gpu-memory", "SIZE", config.gpu_memory, kFractionHelp);
  arguments.option("--name", "NAME", config.name, "What to call the environment");
  arguments.option("--eid,--id", "ID", request.eid, "Join your environment of this id, or give the new one this id");
  const TermsFlags terms{arguments};
  arguments.flag("--no-prompt", no_prompt, "Leave the prompt as it is");
  arguments.flag("--no-attach", no_attach, "Only configure; `attach` books the GPUs later");
  arguments.flag("--no-load", no_load, "");
  const HookFlags hook{arguments};
  arguments.parse();

  request.pid = hook.shell();
  static_cast<Terms&>(request) = terms.terms();
  if (config.gpu_memory) parse_gpu_memory(*config.gpu_memory).or_throw();
  if (config.name) config.name = unless_empty(valid_utf8(*config.name, kLongestActivationName));
  if (gpus) {
    config.gpus = parse_gpu_count(*gpus, request);
  } else if (!request.indices.empty() || request.gpu_type || request.min_memory || request.wait) {
    config.gpus = static_cast<std::uint16_t>(std::max<std::size_t>(1, request.indices.size()));
  }
  // Whoever joins an environment and sets nothing leaves its configuration alone.
  if (config.name || config.gpu_memory || gpus || (config.gpus && !request.eid)) request.config = config;
  request.gpus = no_attach ? 0 : config.gpus.value_or(0);
  if (no_attach) request.indices.clear();

  Client client;
  ShellCode code{hook.dialect()};
  make_way_for_activation(client, *request.pid, code);
  const auto grant = await_grant(client, request_line(request));
  if (!grant) end_refused(grant.error(), request);
  enter_environment(*grant, code);
  if (!no_prompt) code.call("_gpuyard_mark");
  if (wants_json()) code.echo(environment_json(*grant));
  print(code.text());
  if (!no_attach && !gpus) tell_if_nothing_is_booked(arguments, *grant);
  return 0;
}

int deactivate_command(Arguments& arguments) {
  const HookFlags hook{arguments};
  arguments.parse();
  const auto target = named_environment();
  if (!target) end_with_line(Fault::kNotFound, kNotActiveLine);
  const DeactivateRequest request{.pid = hook.shell(), .id = target->id};
  ShellCode code{hook.dialect()};
  const auto departures = Client{}.ask_for<Departures>(request).or_throw();
  leave_environment(Leaving::kByChoice, code);
  if (wants_json()) code.echo(to_json(departures));
  print(code.text());
  for (const Departures::From& job : departures.environments) tell_departure(job);
  return 0;
}

}  // namespace gpuyard
