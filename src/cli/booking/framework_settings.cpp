#include "cli/booking/framework_settings.h"

#include <algorithm>
#include <cstdlib>

#include "base/child.h"
#include "base/text.h"
#include "model/torch_options.h"

namespace gpuyard {
namespace {

std::string setting_name(std::string_view setting) { return std::string{setting.substr(0, setting.find('='))}; }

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

std::optional<std::string> torch_limit_among(const auto& settings) {
  for (const std::string_view setting : settings) {
    if (setting_name(setting) == kTorchVariable) return std::string{setting.substr(setting.find('=') + 1)};
  }
  return std::nullopt;
}

/// The older variable would hide the limit, and must not have it. So its options move to the newer one, unless PyTorch
/// is too old to find them there.
void change_torch_limit(const std::optional<std::string>& earlier, const std::optional<std::string>& limit,
                        const std::string& program, std::vector<std::string>& changes) {
  if (!earlier && !limit) return;
  std::string options = without_torch_limit(environment_variable(kTorchVariable).value_or(""), earlier.value_or(""));
  if (const char* older = std::getenv(kOlderTorchVariable);
      limit && older != nullptr && !meets_torch_without_limits(program)) {
    if (options != older) options = fmt::format("{},{}", options, older);
    changes.emplace_back(kOlderTorchVariable);
  }
  if (limit) options = with_torch_limit(options, *limit);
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
    const std::string name = setting_name(setting);
    // JAX fails when it finds both spellings.
    const bool clashes = name == "XLA_PYTHON_CLIENT_MEM_FRACTION" && is_users_own("XLA_CLIENT_MEM_FRACTION");
    if (name != kTorchVariable && (is_users_own(name) || clashes)) continue;
    ours.push_back(setting);
    if (name != kTorchVariable) changes.push_back(setting);
  }
  for (const std::string_view setting : earlier) {
    const std::string name = setting_name(setting);
    if (name != kTorchVariable && !is_users_own(name) && std::ranges::count(ours, name, setting_name) == 0)
      changes.push_back(name);
  }
  change_torch_limit(torch_limit_among(earlier), torch_limit_among(defaults), program, changes);
  changes.push_back(ours.empty() ? kDefaultsVariable : fmt::format("{}={}", kDefaultsVariable, join(ours, " ")));
  return changes;
}

}  // namespace gpuyard
