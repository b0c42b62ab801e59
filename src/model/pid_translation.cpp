#include "model/pid_translation.h"

#include <utility>

#include "base/text.h"

namespace gpuyard {

// The versions are those at which the tags of NVIDIA's open-gpu-kernel-modules gain each translation.
PidTranslation pid_translation(std::string_view driver_version, bool in_container) {
  if (!in_container) return {};
  const auto numbers = split(driver_version, '.');
  const auto number = [&](std::size_t place) {
    return place < numbers.size() ? to_number<int>(numbers[place]).value_or(0) : 0;
  };
  const std::pair version{number(0), number(1)};
  return {.in_container = true,
          .lists = version >= std::pair{535, 113},
          .samples = version >= std::pair{575, 57} || (version.first == 570 && version.second >= 148)};
}

}  // namespace gpuyard
