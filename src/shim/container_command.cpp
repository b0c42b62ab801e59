#include "shim/container_command.h"

#include <algorithm>
#include <array>
#include <boost/tokenizer.hpp>

#include "base/text.h"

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

constexpr std::string_view kCdiPrefix = "nvidia.com/gpu=";
constexpr std::string_view kToolkitPrefix = "NVIDIA_VISIBLE_DEVICES=";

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

/// Keeps its spelling.
void change_value(EngineOption& option, const std::string& value) {
  std::string& last = option.words.back();
  last.replace(last.size() - option.value->size(), std::string::npos, value);
  option.value = value;
}

enum class Asking { kNo, kByFlag, kByCdi, kByVariable };

/// The variable counts only under NVIDIA's runtime, but that may be the engine's default.
Asking asking_of(const EngineOption& option) {
  if (!option.value) return Asking::kNo;
  if (option.name == "--gpus") return Asking::kByFlag;
  if (option.name == "--device" && option.value->starts_with(kCdiPrefix)) return Asking::kByCdi;
  return option.name == "--env" && option.value->starts_with(kToolkitPrefix) ? Asking::kByVariable : Asking::kNo;
}

struct Wish {
  std::string count = "1";  // Or `all`. It counts unless devices are named.
  std::optional<std::string> devices;
  std::vector<std::string> other_fields;
};

/// The value of `--gpus` is a line of CSV, such as `"device=0,1",capabilities=compute`.
std::optional<Wish> read_gpus_value(const std::string& value) {
  if (value.empty()) return std::nullopt;
  Wish wish;
  const boost::tokenizer<boost::escaped_list_separator<char>> fields{value, {"", ",", "\""}};
  for (const std::string& field : fields) {
    const std::size_t equals = field.find('=');
    const std::string key = equals == std::string::npos ? "count" : field.substr(0, equals);
    if (key == "count") {
      wish.count = field.substr(equals + 1);
    } else if (key == "device") {
      wish.devices = field.substr(equals + 1);
    } else if (key == "driver" || key == "capabilities" || key == "options") {
      wish.other_fields.push_back(fmt::format("\"{}\"", field));
    } else {
      return std::nullopt;
    }
  }
  return wish;
}

Result<std::vector<std::string>> granted(const std::optional<Wish>& wish, std::span<const OfferedGpu> gpus,
                                         const EngineOption& option) {
  std::vector<std::string> all;
  std::ranges::transform(gpus, std::back_inserter(all), &OfferedGpu::name);
  const Error unsupported =
      fail(Fault::kRefused,
           "Unsupported value for '{}' ({})\ngpuyard: ask for all, a number, or GPUs of this environment, which has {}",
           option.name, printable(*option.value), all.empty() ? "none" : join(all, ","));
  if (!wish) return unsupported;
  const std::string named = wish->devices.value_or(wish->count);
  if (named == "all" || named == "-1") return all;
  if (!wish->devices) {
    const auto count = to_number<std::size_t>(wish->count);
    if (!count) return unsupported;
    if (*count > all.size())
      return fail(Fault::kRefused, "Requested {} devices but only {} are attached to environment", *count, all.size());
    all.resize(*count);
    return all;
  }
  std::vector<std::string> chosen;
  for (const std::string_view name : split(named == "none" || named == "void" ? std::string_view{} : named, ',')) {
    const auto gpu = std::ranges::find_if(
        gpus, [&](const OfferedGpu& one) { return std::ranges::count(one.aliases, trim(name)) > 0; });
    if (gpu == gpus.end()) return unsupported;
    chosen.push_back(gpu->name);
  }
  return chosen;
}

Result<> confine(EngineOption& option, Engine engine, std::span<const OfferedGpu> gpus) {
  const Asking asking = asking_of(option);
  const std::string& value = *option.value;
  auto wish = asking == Asking::kByFlag ? read_gpus_value(value) : Wish{.devices = value.substr(value.find('=') + 1)};
  const auto names = granted(wish, gpus, option);
  if (!names) return names.error();
  if (asking == Asking::kByVariable) {
    change_value(option, fmt::format("{}{}", kToolkitPrefix, names->empty() ? "void" : join(*names, ",")));
    return {};
  }
  // podman before 5.0 takes `--gpus` and does nothing with it.
  if (asking == Asking::kByCdi || engine == Engine::kPodman) {
    option.words.clear();
    for (const std::string& name : *names) append(option.words, {{"--device", fmt::format("{}{}", kCdiPrefix, name)}});
  } else {
    std::vector<std::string>& fields = wish->other_fields;
    fields.insert(fields.begin(), names->empty() ? "0" : fmt::format("\"device={}\"", join(*names, ",")));
    change_value(option, join(fields, ","));
  }
  return {};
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
  return std::ranges::any_of(options, [&](const EngineOption& option) {
    return option.name == "--env" && option.value && option.value->substr(0, option.value->find('=')) == name;
  });
}

bool ContainerCommand::asks_for_gpus() const {
  return value_of("--runtime") == "nvidia" ||
         std::ranges::any_of(options, [](const EngineOption& option) { return asking_of(option) != Asking::kNo; });
}

std::vector<std::string> ContainerCommand::words() const {
  std::vector<std::string> all = before;
  for (const EngineOption& option : options) append(all, option.words);
  append(all, rest);
  return all;
}

Result<ContainerCommand> confined_to(ContainerCommand command, Engine engine, std::span<const OfferedGpu> gpus,
                                     const std::vector<std::string>& added) {
  const auto asks = [](const EngineOption& option) { return asking_of(option) != Asking::kNo; };
  const auto toolkit_option = [](std::string_view devices) {
    const std::string setting = fmt::format("{}{}", kToolkitPrefix, devices);
    return EngineOption{{"-e", setting}, "--env", setting};
  };
  // Most CUDA images set that variable to `all`, which holds wherever nothing else names the GPUs.
  if (std::ranges::none_of(command.options, asks))
    command.options.insert(command.options.begin(), toolkit_option("all"));
  const auto first = std::ranges::find_if(command.options, asks) - command.options.begin();
  for (EngineOption& option : command.options) {
    if (const auto done = asks(option) ? confine(option, engine, gpus) : Result<>{}; !done) return done.error();
  }
  EngineOption more{added};
  const bool names_none = gpus.empty() || command.value_of("--gpus").value_or("").starts_with('0');
  if (names_none && !command.sets_variable("NVIDIA_VISIBLE_DEVICES")) append(more.words, toolkit_option("void").words);
  command.options.insert(command.options.begin() + first + 1, std::move(more));
  return command;
}

}  // namespace gpuyard::shim
