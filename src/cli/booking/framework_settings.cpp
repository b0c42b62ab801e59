#include "cli/booking/framework_settings.h"

#include <algorithm>
#include <cstdlib>

#include "base/child.h"
#include "base/text.h"
#include "model/torch_options.h"

namespace gpuyard {
namespace {

/// The major and minor version of the PyTorch that is installed with the programs in this folder.
std::optional<std::pair<int, int>> torch_beside(const std::string& programs) {
  constexpr std::string_view kStem = "torch-";
  const std::string libraries = programs + "/../lib";
  for (const std::string& python : list_folder(libraries)) {
    if (!python.starts_with("python3")) continue;
    for (const std::string& name : list_folder(fmt::format("{}/{}/site-packages", libraries, python))) {
      if (!name.starts_with(kStem)) continue;
      const auto numbers = split(std::string_view{name}.substr(kStem.size()), '.');
      if (numbers.size() > 2) return {{to_number<int>(numbers[0]).value_or(0), to_number<int>(numbers[1]).value_or(0)}};
    }
  }
  return std::nullopt;
}

/// Looks where the program is, and then where the PATH's Python is.
bool meets_torch_without_limits(const std::string& program) {
  for (const std::string& name : {program, std::string{"python3"}}) {
    const auto path = name.empty() ? std::nullopt : find_program(name);
    if (const auto version = path ? torch_beside(parent_folder(*path)) : std::nullopt)
      return version < std::pair{2, 10};
  }
  return false;
}

std::optional<std::string> value_among(const auto& settings, std::string_view name) {
  for (const std::string_view setting : settings) {
    if (variable_name(setting) == name) return std::string{setting.substr(setting.find('=') + 1)};
  }
  return std::nullopt;
}

bool is_torchs(std::string_view name) { return name == kTorchVariable || name == kOlderTorchVariable; }

/// Takes the earlier limit out, and puts the new one in. The older variable would hide it, and must not have it. So its
/// options move to the newer one for as long as there is a limit, unless PyTorch is too old to find them there.
/// What it adds to `ours` is the limit, and the options that it has moved.
void change_torch_limit(std::span<const std::string_view> earlier, const std::optional<std::string>& limit,
                        const std::string& program, std::vector<std::string>& changes, std::vector<std::string>& ours) {
  const auto earlier_limit = value_among(earlier, kTorchVariable);
  if (!earlier_limit && !limit) return;
  std::optional<std::string> older = value_among(earlier, kOlderTorchVariable);
  std::string options = without_torch_options(environment_variable(kTorchVariable).value_or(""),
                                              earlier_limit.value_or("") + "," + older.value_or(""));
  if (const char* own = std::getenv(kOlderTorchVariable)) older = own;
  if (older && limit && !meets_torch_without_limits(program)) {
    options = without_torch_options(options, *older) + "," + *older;
    ours.push_back(fmt::format("{}={}", kOlderTorchVariable, without_torch_options(*older, "")));
    changes.emplace_back(kOlderTorchVariable);
  } else if (older) {
    changes.push_back(fmt::format("{}={}", kOlderTorchVariable, *older));
  }
  if (limit) {
    options = with_torch_limit(options, *limit);
    ours.push_back(fmt::format("{}={}", kTorchVariable, *limit));
  }
  changes.push_back(options.empty() ? kTorchVariable : fmt::format("{}={}", kTorchVariable, options));
}

}  // namespace

std::vector<std::string> framework_changes(std::span<const std::string> defaults, const std::string& program) {
  const std::string recorded = environment_variable(kDefaultsVariable).value_or("");
  const std::vector<std::string_view> earlier = split(recorded, ' ');
  const auto is_users_own = [&](const std::string& name) {
    const auto value = environment_variable(name.c_str());
    return value && std::ranges::count(earlier, name + "=" + *value) == 0;
  };
  std::vector<std::string> changes;
  std::vector<std::string> ours;
  for (const std::string& setting : defaults) {
    const std::string name{variable_name(setting)};
    // JAX fails when it finds both spellings.
    const bool clashes = name == "XLA_PYTHON_CLIENT_MEM_FRACTION" && is_users_own("XLA_CLIENT_MEM_FRACTION");
    if (!is_torchs(name) && !is_users_own(name) && !clashes) ours.push_back(setting);
  }
  for (const std::string_view setting : earlier) {
    const std::string name{variable_name(setting)};
    if (!is_torchs(name) && !is_users_own(name) && std::ranges::count(ours, name, variable_name) == 0)
      changes.push_back(name);
  }
  changes.insert(changes.end(), ours.begin(), ours.end());
  change_torch_limit(earlier, value_among(defaults, kTorchVariable), program, changes, ours);
  changes.push_back(ours.empty() ? kDefaultsVariable : fmt::format("{}={}", kDefaultsVariable, join(ours, " ")));
  return changes;
}

}  // namespace gpuyard
