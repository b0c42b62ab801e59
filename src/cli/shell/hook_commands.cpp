// `shell` and `init`: they print the hook, and the code that it asks for afterwards.

#include "api/connection.h"
#include "base/child.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/booking/booking.h"
#include "cli/json_output.h"
#include "cli/output.h"
#include "cli/shell/shell_commands.h"
#include "cli/shell/shell_variables.h"
#include "hook_scripts.h"

namespace gpuyard {
namespace {

constexpr Duration kPatienceAtThePrompt = 200ms;

std::string hook_text(Dialect dialect) {
  // By path, since a conda environment may put another `genv` first on the PATH.
  const std::string program = program_folder() + "/gpuyard";
  const std::string link = program_folder() + "/genv";
  ShellCode code{dialect};
  code.keep("_gpuyard_program", program);
  code.keep("_gpuyard_genv", ::access(link.c_str(), X_OK) == 0 ? link : program);
  if (dialect == Dialect::kFish) return fmt::format("{}{}\n_gpuyard_preactivate\n", code.text(), kFishHook);
  // Quoted, since the other shells cannot even parse them.
  return fmt::format(
      "{}{}\nif [ -n \"${{BASH_VERSION-}}\" ]; then eval {}\nelif [ -n \"${{ZSH_VERSION-}}\" ]; then eval {}\nfi\n"
      "_gpuyard_preactivate\n",
      code.text(), kShHook, code.quoted(kBashHook), code.quoted(kZshHook));
}

/// Unlike a Client, it neither starts a daemon nor waits for one.
Result<std::string> ask_at_the_prompt(const Target& target) {
  const Locations locations = chosen_locations();
  if (locations.personal) claim_personal_folder(locations).or_throw();
  auto connection = Connection::open(locations.socket);
  auto reply =
      connection ? connection->exchange(request_line(EnvironmentRequest{target}), kPatienceAtThePrompt) : std::nullopt;
  if (!reply) return fail_errno("no answer");
  if (auto error = error_in(*reply)) return std::move(*error);
  return std::move(*reply);
}

void tell_of_change(const Grant& grant, const std::optional<std::string>& devices_before) {
  const EnvironmentStatus& now = *grant.environment;
  const std::string gpus =
      now.gpus.empty() ? "no GPU" : (now.gpus.size() == 1 ? "GPU " : "GPUs ") + attached_labels(now);
  if (devices_before == environment_variable("CUDA_VISIBLE_DEVICES")) {
    say("the settings of job {} have changed, and this shell's variables with them", grant.id);
  } else {
    say("job {} now has {}, and this shell's variables have changed to match", grant.id, gpus);
  }
}

/// `seen` tells a change of the booking from the user's own change of a variable, which is left alone.
void catch_up_at_the_prompt(const std::string& seen, ShellCode& code) {
  const auto target = named_environment();
  if (!target || !target->id || booked_outside_slurm_job()) return;
  if (const auto grant = own_environment_in(ask_at_the_prompt(*target))) {
    if (fingerprint_of(*grant) == seen) return restore_shims(*grant);
    const auto devices_before = environment_variable("CUDA_VISIBLE_DEVICES");
    if (follow_environment(*grant, code)) tell_of_change(*grant, devices_before);
    return;
  }
  leave_environment(Leaving::kUnawares, code);
  const std::string id = printable(*target->id);
  if (const auto outer = environment_variable(kJobVariable)) {
    say("job {} has ended, so this shell is back in job {}", id, printable(*outer));
    if (outer != target->id) catch_up_at_the_prompt("", code);
    return;
  }
  const std::string devices = environment_variable("CUDA_VISIBLE_DEVICES").value_or("");
  say("job {} has ended, so {}; `gpuyard activate --gpus 1` books again", id,
      devices.empty() || devices == "-1" ? "this shell sees no GPU"
                                         : "CUDA_VISIBLE_DEVICES is back to " + quote(devices));
}

void print_shell_code(const std::string& code) {
  if (wants_json()) return print_json(JsonField{"code", code});
  print(code);
}

void tell_whether_hooked(const std::string& program, bool hooked) {
  if (wants_json()) return print_json(JsonField{"has_hook", hooked});
  print_wrapped(hooked ? fmt::format("This shell has the hook. `{} activate --gpus 1` books a GPU for it.\n", program)
                       : missing_hook_text(program) + "\n");
}

}  // namespace

int shell_command(Arguments& arguments) {
  std::optional<std::string> shell;
  std::optional<std::string> seen;
  bool init = false;
  bool deinit = false;
  bool hooked = false;
  bool reattach = false;
  bool reconfigure = false;
  bool check = false;
  arguments.positional("SHELL", shell, "bash, zsh, fish or sh; by default, the shell that runs this");
  arguments.flag("--init", init, "Print the hook, for the shell to evaluate");
  arguments.flag("--deinit", deinit, "Print the code that removes the hook");
  arguments.flag("--ok", hooked, "");
  arguments.flag("--reattach", reattach, "");
  arguments.flag("--reconfigure", reconfigure, "");
  arguments.flag("--check", check, "");
  arguments.option("--seen", "TEXT", seen, "");
  arguments.parse();

  const Dialect dialect = dialect_of(shell);
  ShellCode code{dialect};
  if (init) {
    print_shell_code(hook_text(dialect));
    return 0;
  }
  if (deinit) {
    code.call("_gpuyard_deinit");
  } else if (check) {
    try {
      catch_up_at_the_prompt(seen.value_or(""), code);
    } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): a daemon that is away has ended no booking.
    }
  } else if (reattach || reconfigure) {
    Client client;
    if (const auto grant = live_environment(client); grant && fingerprint_of(*grant) != seen)
      follow_environment(*grant, code);
  } else {
    tell_whether_hooked(arguments.name().substr(0, arguments.name().find(' ')), hooked);
    return 0;
  }
  print_shell_code(code.text());
  return 0;
}

int init_command(Arguments& arguments) {
  std::optional<std::string> shell;
  arguments.positional("SHELL", shell, "bash, zsh, fish or sh; `-` is the shell that runs this");
  arguments.parse();
  print_shell_code(hook_text(dialect_of(shell == "-" ? std::nullopt : shell)));
  return 0;
}

}  // namespace gpuyard
