#include "cli/launch/booked_shell.h"

#include <cstdlib>

#include "base/child.h"
#include "base/text.h"
#include "cli/booking/booking.h"
#include "cli/shell/shell_variables.h"

namespace gpuyard {
namespace {

constexpr std::string_view kBashLogin = R"(if [ -r /etc/profile ]; then . /etc/profile; fi
if [ -r ~/.bash_profile ]; then . ~/.bash_profile
elif [ -r ~/.bash_login ]; then . ~/.bash_login
elif [ -r ~/.profile ]; then . ~/.profile
fi
)";

// zsh has no place for a last word, so that waits for the first prompt.
constexpr std::string_view kZshLogin = R"({}
if [[ -r ${{ZDOTDIR:-$HOME}}/.zshenv ]]; then source ${{ZDOTDIR:-$HOME}}/.zshenv; fi
_gpuyard_arrive() {{
precmd_functions=(${{precmd_functions:#_gpuyard_arrive}})
unset -f _gpuyard_arrive
{}}}
precmd_functions+=(_gpuyard_arrive)
)";

constexpr std::string_view kCshLogin = R"(set home = $GPUYARD_HOME:q
unsetenv GPUYARD_HOME
if (-r /etc/csh.login) source /etc/csh.login
if (-r ~/.tcshrc) then
  source ~/.tcshrc
else if (-r ~/.cshrc) then
  source ~/.cshrc
endif
if (-r ~/.login) source ~/.login
)";

/// Writes a start-up file that removes itself, and returns its folder.
std::string start_up_folder(std::string_view file, std::string_view text) {
  std::string folder = "/tmp/gpuyard-shell-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) throw Failure{fail_errno("cannot make a folder in /tmp")};
  replace_file(fmt::format("{}/{}", folder, file), fmt::format("/bin/rm -rf {}\n{}", folder, text)).or_throw();
  return folder;
}

std::string hook_lines(Dialect dialect, bool mark_prompt) {
  const bool fish = dialect == Dialect::kFish;
  const std::string init = ShellCode{dialect}.quoted(program_folder() + "/gpuyard") + " shell --init";
  return fmt::format("{}\n_gpuyard_apply \"$_gpuyard_program\" shell --reattach {}\n{}",
                     fish ? init + " fish | source" : fmt::format("eval \"$({} sh)\"", init), fish ? "fish" : "sh",
                     mark_prompt ? "_gpuyard_mark\n" : "");
}

/// For the shells that have no hook.
std::string steering_lines(const Grant& grant, bool csh) {
  std::string lines;
  const auto set = [&](std::string_view name, const std::string& word) {
    lines += csh ? fmt::format("setenv {} {}\n", name, word) : fmt::format("export {}={}\n", name, word);
  };
  for (const std::string& variable : grant.variables) {
    const std::size_t equals = variable.find('=');
    if (variable.starts_with("CUDA_")) set(variable.substr(0, equals), shell_word(variable.substr(equals + 1)));
  }
  set("PATH", shell_word(join(shim_folders(), ":")) + ":\"${PATH}\"");
  return lines;
}

std::string restoring_line(const char* name) {
  const auto value = environment_variable(name);
  return value ? fmt::format("export {}={}", name, ShellCode{Dialect::kSh}.quoted(*value))
               : fmt::format("unset {}", name);
}

/// Sets the variable, if any, by which the shell finds its start-up file.
std::vector<std::string> shell_arguments(const LoginShell& shell, const Grant& grant, bool mark_prompt) {
  if (shell.name == "fish") return {"-fish", "-i", "-l", "-C", hook_lines(Dialect::kFish, mark_prompt)};
  const std::string hook = hook_lines(Dialect::kSh, mark_prompt);
  if (shell.name == "bash")
    return {"bash", "--rcfile", start_up_folder("rc", std::string{kBashLogin} + hook) + "/rc", "-i"};
  if (shell.name == "zsh") {
    ::setenv("ZDOTDIR", start_up_folder(".zshenv", fmt::format(kZshLogin, restoring_line("ZDOTDIR"), hook)).c_str(), 1);
    return {"-zsh", "-i"};
  }
  if (shell.is_csh()) {
    const std::string mark = mark_prompt ? "if ($?prompt) set prompt = '(genv) '$prompt:q\n" : "";
    ::setenv("GPUYARD_HOME", environment_variable("HOME").value_or("/").c_str(), 1);
    ::setenv("HOME", start_up_folder(".cshrc", std::string{kCshLogin} + steering_lines(grant, true) + mark).c_str(), 1);
    return {shell.name, "-i"};
  }
  const bool takes_hook = shell.name == "sh" || shell.name == "dash";
  const std::string text = restoring_line("ENV") + "\n" + (takes_hook ? hook : steering_lines(grant, false));
  ::setenv("ENV", (start_up_folder("rc", text) + "/rc").c_str(), 1);
  return {"-" + shell.name, "-i"};
}

}  // namespace

void become_booked_shell(const LoginShell& shell, const Grant& grant, bool mark_prompt) {
  // Beforehand too, for a start-up file that hands over to another program.
  ShellCode unused{Dialect::kSh};
  enter_environment(grant, unused);
  const std::vector<std::string> words = shell_arguments(shell, grant, mark_prompt);
  ::execv(shell.path.c_str(), exec_list(words).data());
  throw Failure{fail_errno("cannot start your shell, {}", quote(shell.path))};
}

}  // namespace gpuyard
