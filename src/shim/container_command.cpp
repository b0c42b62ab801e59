#include "shim/container_command.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/result.h"
#include "base/text.h"
#include "base/text_file.h"

namespace gpuyard::shim {
namespace {

// The options of either engine that take no value. All others take one, so new ones mostly need no entry.
constexpr std::string_view kEngineLetters = "Drv";
constexpr auto kEngineSwitches =
    std::to_array<std::string_view>({"--debug", "--help", "--noout", "--remote", "--syslog", "--tls", "--tlsverify",
                                     "--trace", "--transient-store", "--version"});
constexpr std::string_view kRunLetters = "diPqt";
constexpr auto kRunSwitches = std::to_array<std::string_view>({"--detach",
                                                               "--disable-content-trust",
                                                               "--env-host",
                                                               "--help",
                                                               "--http-proxy",
                                                               "--init",
                                                               "--interactive",
                                                               "--no-healthcheck",
                                                               "--no-hostname",
                                                               "--no-hosts",
                                                               "--oom-kill-disable",
                                                               "--passwd",
                                                               "--privileged",
                                                               "--publish-all",
                                                               "--quiet",
                                                               "--read-only",
                                                               "--read-only-tmpfs",
                                                               "--replace",
                                                               "--rm",
                                                               "--rmi",
                                                               "--rootfs",
                                                               "--sig-proxy",
                                                               "--tls-verify",
                                                               "--tty",
                                                               "--unsetenv-all",
                                                               "--use-api-socket"});

using Words = std::span<const std::string>;

bool at_option(Words words) { return !words.empty() && words[0].size() > 1 && words[0][0] == '-' && words[0] != "--"; }

/// Takes one option off the front, by the rules of Go's pflag.
EngineOption take_option(Words& words, std::string_view letters, std::span<const std::string_view> switches) {
  const std::string& word = words.front();
  words = words.subspan(1);
  EngineOption option{.words = {word}};
  std::size_t end = std::min(word.find('='), word.size());
  bool is_switch = false;
  if (word.starts_with("--")) {
    option.name = word.substr(0, end);
    is_switch = std::ranges::count(switches, option.name) > 0;
  } else {
    end = std::max<std::size_t>(2, std::min(end, std::min(word.find_first_not_of(letters, 1), word.size()) + 1));
    is_switch = letters.find(word[end - 1]) != std::string_view::npos;
    option.name = word[end - 1] == 'e' ? "--env" : fmt::format("-{}", word[end - 1]);
  }
  if (end < word.size()) {
    option.value = word.substr(word[end] == '=' ? end + 1 : end);
  } else if (!is_switch && !words.empty()) {
    option.value = option.words.emplace_back(words.front());
    words = words.subspan(1);
  }
  return option;
}

void append(std::vector<std::string>& words, Words more) { words.insert(words.end(), more.begin(), more.end()); }

/// A pipe is left alone, since the engine would find it empty.
std::optional<std::string> setting_in_file(const std::string& path, std::string_view name) {
  if (struct stat file{}; ::stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return std::nullopt;
  const std::string text = read_text_file(path).value_or("");
  std::optional<std::string> last;
  for (const std::string_view line : split(text, '\n')) {
    if (trim(line.substr(0, line.find('='))) == name) last = trim(line);
  }
  return last;
}

bool is_setting_of(const EngineOption& option, std::string_view name) {
  return option.name == "--env" && option.value && option.value->substr(0, option.value->find('=')) == name;
}

}  // namespace

std::optional<ContainerCommand> ContainerCommand::read(std::span<const std::string> words,
                                                       std::span<const std::string_view> more_switches) {
  ContainerCommand command;
  do {
    while (at_option(words)) append(command.before, take_option(words, kEngineLetters, kEngineSwitches).words);
    if (words.empty()) return std::nullopt;
    command.before.push_back(words.front());
    words = words.subspan(1);
  } while (command.before.back() == "container");
  if (command.before.back() != "run" && command.before.back() != "create") return std::nullopt;
  std::vector<std::string_view> switches{kRunSwitches.begin(), kRunSwitches.end()};
  switches.insert(switches.end(), more_switches.begin(), more_switches.end());
  while (at_option(words)) command.options.push_back(take_option(words, kRunLetters, switches));
  append(command.rest, words);
  return command;
}

std::optional<std::string> ContainerCommand::value_of(std::string_view option) const {
  const auto last = std::ranges::find(options.rbegin(), options.rend(), option, &EngineOption::name);
  return last == options.rend() ? std::nullopt : last->value;
}

bool ContainerCommand::sets_variable(std::string_view name) const {
  return std::ranges::any_of(options, [&](const EngineOption& option) { return is_setting_of(option, name); });
}

bool ContainerCommand::is_on(std::string_view option) const {
  const auto last = std::ranges::find(options.rbegin(), options.rend(), option, &EngineOption::name);
  if (last == options.rend()) return false;
  const std::string value = lower_case(last->value.value_or("true"));
  return value != "false" && value != "f" && value != "0";
}

std::optional<std::string> ContainerCommand::variable(const char* name) const {
  std::optional<std::string> setting;
  for (const EngineOption& option : options) {
    if (auto filed = option.name == "--env-file" ? setting_in_file(option.value.value_or(""), name) : std::nullopt)
      setting = std::move(filed);
  }
  for (const EngineOption& option : options) {
    if (is_setting_of(option, name)) setting = option.value;
  }
  if (!setting) return std::nullopt;
  if (setting != name) return setting->substr(setting->find('=') + 1);
  const char* own = std::getenv(name);
  return own == nullptr ? std::nullopt : std::optional<std::string>{own};
}

void ContainerCommand::drop_variable(std::string_view name) {
  std::vector<EngineOption> kept;
  for (EngineOption& option : options) {
    if (!is_setting_of(option, name)) {
      kept.push_back(std::move(option));
    } else if (const std::string& word = option.words.front(); !word.starts_with("--") && !word.starts_with("-e")) {
      // The switches of a word such as `-ite`.
      kept.push_back({{word.substr(0, word.find('e'))}});
    }
  }
  options = std::move(kept);
}

std::vector<std::string> ContainerCommand::words() const {
  std::vector<std::string> all = before;
  for (const EngineOption& option : options) append(all, option.words);
  append(all, rest);
  return all;
}

}  // namespace gpuyard::shim
