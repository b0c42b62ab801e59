#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace gpuyard {

enum class Dialect { kSh, kFish };

/// By a shell's name, or else that of the shell that started this program. Throws Failure on an unknown name.
Dialect dialect_of(const std::optional<std::string>& shell);

/// What to type when the hook is missing.
std::string missing_hook_text(std::string_view program);

/// Code for the calling shell to evaluate. A command changes its own variables, and this has the shell follow.
class ShellCode {
 public:
  explicit ShellCode(Dialect dialect);

  /// One word in which the shell expands nothing.
  [[nodiscard]] std::string quoted(std::string_view text) const;
  /// Sets a variable that the shell's children do not get.
  void keep(std::string_view name, std::string_view value);
  /// Has the shell print one line, since the command's own stdout is taken for code.
  void echo(std::string_view line);
  /// Calls a function of the hook, if the shell has it.
  void call(std::string_view function);

  /// Every change to this process's variables since construction, and then the above.
  [[nodiscard]] std::string text() const;

 private:
  Dialect dialect_;
  std::map<std::string, std::string> inherited_;
  std::string lines_;
};

}  // namespace gpuyard
