#pragma once

#include <gmock/gmock.h>

#include "node/fake_node.h"

namespace gpuyard {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;
using testing::Pair;

constexpr Uid kCy{1003};

inline Policy stopping(Duration grace = 60s) {
  return {.non_env_processes = Strictness::kStop,
          .env_devices = Strictness::kStop,
          .env_memory = Strictness::kStop,
          .quota = Strictness::kStop,
          .grace = grace};
}

inline auto has_event(std::string_view words) { return Contains(Field(&Event::text, HasSubstr(std::string{words}))); }

}  // namespace gpuyard
