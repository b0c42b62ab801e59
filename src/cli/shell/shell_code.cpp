#include "cli/shell/shell_code.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "probe/procfs.h"

namespace gpuyard {
namespace {

/// Names cannot be quoted, so any other is left out of the code.
bool is_variable_name(std::string_view name) {
  const auto fits = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name.front())) == 0 &&
         std::ranges::all_of(name, fits);
}

std::map<std::string, std::string> exported_variables() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos && is_variable_name(text.substr(0, equals)))
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

/// By its file, since a script's process is named after the script.
bool parent_is_fish() {
  std::array<char, 4096> target{};
  if (::readlink(proc_path(Pid{::getppid()}, "exe").c_str(), target.data(), target.size() - 1) < 0) return false;
  const std::string_view path = target.data();
  return path.substr(path.rfind('/') + 1).starts_with("fish");
}

}  // namespace

Dialect dialect_of(const std::optional<std::string>& shell) {
  if (shell ? *shell == "fish" : parent_is_fish()) return Dialect::kFish;
  if (!shell || shell == "sh" || shell == "bash" || shell == "zsh" || shell == "dash") return Dialect::kSh;
  throw Failure{fail(Fault::kInvalid, "there is no hook for the shell {}: write bash, zsh, fish or sh", quote(*shell))};
}

std::string missing_hook_text(std::string_view program) {
  const std::string line = parent_is_fish() ? fmt::format("{} shell --init | source", program)
                                            : fmt::format("eval \"$({} shell --init)\"", program);
  return fmt::format(
      "This shell lacks the hook that lets {} set its variables.\n"
      "Run this line, and add it to your shell's start-up file:\n\n    {}\n",
      program, line);
}

ShellCode::ShellCode(Dialect dialect) : dialect_(dialect), inherited_(exported_variables()) {}

/// Not shell_word, which leaves `=ls` bare for zsh to expand.
std::string ShellCode::quoted(std::string_view text) const {
  std::string word = "'";
  for (const char letter : text) {
    if (dialect_ == Dialect::kFish && (letter == '\'' || letter == '\\')) word += '\\';
    if (dialect_ == Dialect::kSh && letter == '\'') word += "'\\'";
    word += letter;
  }
  return word + "'";
}

void ShellCode::keep(std::string_view name, std::string_view value) {
  lines_ += dialect_ == Dialect::kFish ? fmt::format("set -g {} {}\n", name, quoted(value))
                                       : fmt::format("{}={}\n", name, quoted(value));
}

void ShellCode::echo(std::string_view line) { lines_ += fmt::format("printf '%s\\n' {}\n", quoted(trim(line))); }

void ShellCode::call(std::string_view function) {
  lines_ += dialect_ == Dialect::kFish ? fmt::format("if functions -q {0}; {0}; end\n", function)
                                       : fmt::format("if [ -n \"${{_gpuyard_program-}}\" ]; then {}; fi\n", function);
}

std::string ShellCode::text() const {
  const bool fish = dialect_ == Dialect::kFish;
  const auto now = exported_variables();
  std::string code;
  for (const auto& [name, value] : inherited_) {
    if (!now.contains(name)) code += fmt::format("{} {}\n", fish ? "set -e -g" : "unset", name);
  }
  for (const auto& [name, value] : now) {
    if (const auto before = inherited_.find(name); before != inherited_.end() && before->second == value) continue;
    code +=
        fish ? fmt::format("set -gx {} {}\n", name, quoted(value)) : fmt::format("export {}={}\n", name, quoted(value));
  }
  return code + lines_;
}

}  // namespace gpuyard
