#include "shim/container_command.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <boost/tokenizer.hpp>
#include <cstdlib>
#include <numeric>
#include <set>

#include "api/sharing_messages.h"
#include "base/file.h"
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

constexpr const char* kCudaVariable = "CUDA_VISIBLE_DEVICES";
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

using Places = std::vector<std::size_t>;

Places first_places(std::size_t count) {
  Places places(count);
  std::iota(places.begin(), places.end(), 0);
  return places;
}

std::vector<std::string> names_at(const Places& places, std::span<const OfferedGpu> gpus,
                                  std::string OfferedGpu::* name) {
  std::vector<std::string> names;
  for (const std::size_t place : places) names.push_back(gpus[place].*name);
  return names;
}

/// Nothing unless `place_of` knows every name of the list.
std::optional<Places> places_in(std::string_view list, const auto& place_of) {
  Places places;
  for (const std::string_view name : split(list, ',')) {
    const std::optional<std::size_t> place = place_of(trim(name));
    if (!place) return std::nullopt;
    places.push_back(*place);
  }
  return places;
}

std::optional<std::size_t> place_where(std::span<const OfferedGpu> gpus, const auto& is_it) {
  const auto found = std::ranges::find_if(gpus, is_it);
  return found == gpus.end() ? std::nullopt : std::optional{static_cast<std::size_t>(found - gpus.begin())};
}

std::optional<Places> places_by_alias(std::string_view list, std::span<const OfferedGpu> gpus) {
  return places_in(list, [&](std::string_view name) {
    return place_where(gpus, [&](const OfferedGpu& one) { return std::ranges::count(one.aliases, name) > 0; });
  });
}

Error unsupported(std::string_view option, std::string_view value, std::span<const OfferedGpu> gpus) {
  return fail(
      Fault::kRefused,
      "Unsupported value for '{}' ({})\ngpuyard: ask for all, a number, or GPUs of this environment, which has {}",
      option, printable(value),
      gpus.empty() ? "none" : join(names_at(first_places(gpus.size()), gpus, &OfferedGpu::cdi_name), ","));
}

Result<Places> granted(const std::optional<Wish>& wish, std::span<const OfferedGpu> gpus, const EngineOption& option) {
  const Error refusal = unsupported(option.name, option.value.value_or(""), gpus);
  if (!wish) return refusal;
  const std::string named = wish->devices.value_or(wish->count);
  if (named == "all" || named == "-1") return first_places(gpus.size());
  if (!wish->devices) {
    const auto count = to_number<std::size_t>(wish->count);
    if (!count) return refusal;
    if (*count > gpus.size())
      return fail(Fault::kRefused, "Requested {} devices but only {} are attached to environment", *count, gpus.size());
    return first_places(*count);
  }
  auto chosen = places_by_alias(named == "none" || named == "void" ? "" : named, gpus);
  if (!chosen) return refusal;
  return std::move(*chosen);
}

Result<Places> confine(EngineOption& option, Engine engine, std::span<const OfferedGpu> gpus) {
  const Asking asking = asking_of(option);
  const std::string& value = *option.value;
  auto wish = asking == Asking::kByFlag ? read_gpus_value(value) : Wish{.devices = value.substr(value.find('=') + 1)};
  auto places = granted(wish, gpus, option);
  if (!places) return places;
  const std::string names = join(names_at(*places, gpus, &OfferedGpu::name), ",");
  if (asking == Asking::kByVariable) {
    change_value(option, fmt::format("{}{}", kToolkitPrefix, names.empty() ? "void" : names));
  } else if (asking == Asking::kByCdi || engine == Engine::kPodman) {
    // podman before 5.0 takes `--gpus` and does nothing with it.
    option.words.clear();
    for (const std::string& name : names_at(*places, gpus, &OfferedGpu::cdi_name))
      append(option.words, {{"--device", fmt::format("{}{}", kCdiPrefix, name)}});
  } else {
    std::vector<std::string>& fields = wish->other_fields;
    fields.insert(fields.begin(), names.empty() ? "0" : fmt::format("\"device={}\"", names));
    change_value(option, join(fields, ","));
  }
  return places;
}

/// The shell's own value means the environment's GPUs. Any other counts the container's from 0, if it can.
std::optional<Places> places_meant(const std::string& value, std::span<const OfferedGpu> gpus, const Places& given) {
  if (value.empty() || value == "-1") return Places{};
  if (value == "all") return given;
  if (value == environment_variable(kCudaVariable)) {
    auto own = places_in(value, [&](std::string_view name) {
      return place_where(gpus, [&](const OfferedGpu& one) { return one.in_shell == name; });
    });
    if (own) return own;
  }
  const auto counted = places_in(value, [&](std::string_view name) {
    const auto number = to_number<std::size_t>(name);
    return number && *number < given.size() ? std::optional{given[*number]} : std::nullopt;
  });
  return counted ? counted : places_by_alias(value, gpus);
}

/// A container counts its GPUs from 0, unless it is privileged: then only this variable keeps it off the others.
Result<> steer_cuda(ContainerCommand& command, std::span<const OfferedGpu> gpus, const Places& given) {
  const bool sees_all = command.is_on("--privileged");
  std::optional<std::string> value = command.variable(kCudaVariable);
  if (!value && command.is_on("--env-host")) value = environment_variable(kCudaVariable);
  if (!value && !sees_all) return {};
  const std::optional<Places> meant = value ? places_meant(*value, gpus, given) : given;
  if (!meant) return sees_all ? unsupported(kCudaVariable, value.value_or(""), gpus) : Result<>{};
  std::vector<std::string> names;
  for (const std::size_t place : *meant) {
    const auto found = std::ranges::find(given, place);
    if (found != given.end())
      names.push_back(sees_all ? gpus[place].unconfined : std::to_string(found - given.begin()));
  }
  if (names.empty() && !meant->empty() && !given.empty()) return unsupported(kCudaVariable, value.value_or(""), gpus);
  command.drop_variable(kCudaVariable);
  command.add({"-e", fmt::format("{}={}", kCudaVariable, join(names, ",")), "-e", "CUDA_DEVICE_ORDER=PCI_BUS_ID"});
  if (sees_all) command.add({"-e", fmt::format("{}=0", kOllamaVulkanVariable)});
  return {};
}

/// A pipe is left alone, since the engine would find it empty.
std::optional<std::string> setting_in_file(const std::string& path, std::string_view name) {
  if (struct stat file{}; ::stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return std::nullopt;
  const std::string text = read_file(path).value_or("");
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

Result<ConfinedCommand> confined_to(ContainerCommand command, Engine engine, std::span<const OfferedGpu> gpus,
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
  std::set<std::size_t> places;
  for (EngineOption& option : command.options) {
    const auto chosen = asks(option) ? confine(option, engine, gpus) : Places{};
    if (!chosen) return chosen.error();
    places.insert(chosen->begin(), chosen->end());
  }
  EngineOption more{added};
  if (places.empty() && !command.sets_variable("NVIDIA_VISIBLE_DEVICES"))
    append(more.words, toolkit_option("void").words);
  command.options.insert(command.options.begin() + first + 1, std::move(more));
  Places given{places.begin(), places.end()};
  if (const auto steered = steer_cuda(command, gpus, given); !steered) return steered.error();
  return ConfinedCommand{std::move(command), std::move(given)};
}

}  // namespace gpuyard::shim
