#include "shim/container_gpus.h"

#include <algorithm>
#include <boost/tokenizer.hpp>
#include <numeric>
#include <set>

#include "api/sharing_messages.h"
#include "base/file.h"
#include "base/text.h"

namespace gpuyard::shim {
namespace {

constexpr const char* kCudaVariable = "CUDA_VISIBLE_DEVICES";
constexpr std::string_view kCdiPrefix = "nvidia.com/gpu=";
constexpr std::string_view kToolkitPrefix = "NVIDIA_VISIBLE_DEVICES=";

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

bool asks(const EngineOption& option) { return asking_of(option) != Asking::kNo; }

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
      option.words.insert(option.words.end(), {"--device", fmt::format("{}{}", kCdiPrefix, name)});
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

}  // namespace

bool reaches_gpus(const ContainerCommand& command) {
  return command.value_of("--runtime") == "nvidia" || command.is_on("--privileged") ||
         std::ranges::any_of(command.options, asks);
}

Result<ConfinedCommand> confined_to(ContainerCommand command, Engine engine, std::span<const OfferedGpu> gpus,
                                    const std::vector<std::string>& added) {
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
    std::ranges::copy(toolkit_option("void").words, std::back_inserter(more.words));
  command.options.insert(command.options.begin() + first + 1, std::move(more));
  Places given{places.begin(), places.end()};
  if (const auto steered = steer_cuda(command, gpus, given); !steered) return steered.error();
  return ConfinedCommand{std::move(command), std::move(given)};
}

}  // namespace gpuyard::shim
