#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace gpuyard {

/// Ends a command with this status. Whatever had to be said has been said.
struct Exit {
  int status = 0;
};

constexpr int kUsageError = 2;

/// One command's options. Only the chosen command builds any, which is a third of a short command's time.
class Arguments {
 public:
  Arguments(const std::string& name, const std::string& summary, std::span<const std::string> words);
  ~Arguments();

  /// Empty help hides an option or a flag. A long name may be cut short, as long as it stays the only match.
  void option(const std::string& names, const std::string& value_name, std::optional<std::string>& value,
              const std::string& help);
  /// Takes one value or more.
  void option(const std::string& names, const std::string& value_name, std::vector<std::string>& values,
              const std::string& help);
  void flag(const std::string& names, bool& value, const std::string& help);
  /// Required, unless `value` already has a default.
  void positional(const std::string& name, std::string& value, const std::string& help);
  void positional(const std::string& name, std::optional<std::string>& value, const std::string& help);
  /// Any number of words, with options between them or not.
  void positional(const std::string& name, std::vector<std::string>& values, const std::string& help);
  /// Everything from `--` or from the first word that is no option, exactly as typed.
  void command(std::vector<std::string>& words);
  /// The same, but there need be none. `usage` stands for them in the help, and `footer` ends it.
  void rest(std::vector<std::string>& words, const std::string& usage, const std::string& footer = "");
  /// Like `rest`, for a subcommand and its words. `list` names them in the help.
  void subcommand(std::vector<std::string>& words, const std::string& list);
  /// Like `rest`, for words that are nobody's command line, so that a last `--json` is ours unless `--` came before.
  void text(std::vector<std::string>& words, const std::string& usage);
  void footer(const std::string& text);
  void excludes(const std::string& one, const std::string& other);
  /// For a spelling that the parser cannot declare, such as `-hostfile`.
  void also_spelled(const std::string& spelling, const std::string& name) { spellings_.emplace_back(spelling, name); }

  /// `genv envs`
  [[nodiscard]] std::string name() const;
  /// For a command whose stdout is run by a shell.
  void help_to_stderr() { help_to_stderr_ = true; }

  /// Throws Exit after help, or after a line about a mistake. Every command takes `--json`, which `wants_json` then
  /// tells. One that declares it as a flag of its own also finds that set by a `--json` before its name.
  void parse(int mistake_status = kUsageError);

 private:
  [[nodiscard]] std::string spelled_out(const std::string& word) const;
  void take_command();
  void spell_out_options();
  void declare_json();
  void print_help() const;
  [[nodiscard]] std::string unexpected_text() const;
  [[noreturn]] void end_mistaken(std::string_view problem, int status) const;

  std::unique_ptr<CLI::App> app_;
  std::vector<std::string> words_;
  std::vector<std::pair<std::string, std::string>> spellings_;
  std::vector<std::string>* command_ = nullptr;
  bool command_required_ = false;
  bool rest_is_text_ = false;
  bool has_subcommands_ = false;
  bool help_to_stderr_ = false;
};

}  // namespace gpuyard
