#include "stacks/python/layout.h"

#include <array>

namespace gpuyard::python {
namespace {

// Printed by tables/print_layout.c. The first and the latest release of each version agree on them.
constexpr std::array<Layout, kNewestMinor - kOldestMinor + 1> kLayouts{{
    // clang-format off
    {9, {40, 72}, {8}, {176, 24, 0, 0}, {24, 32, 104, 116, 117},
     {36, 40, 64, 104, 112, 120, 48, 0, 0, 176}, {48, 72, 24}},
    {10, {40, 72}, {8}, {176, 24, 0, 0}, {24, 32, 96, 108, 109},
     {36, 40, 64, 104, 112, 120, 48, 0, 0, 176}, {48, 72, 24}},
    {11, {48, 80}, {16}, {152, 56, 8, 296}, {48, 32, 56, 69, 72},
     {48, 72, 32, 112, 120, 136, 184, 168, 0, 184}, {48, 72, 24}},
    {12, {48, 64}, {72}, {136, 56, 0, 232}, {8, 0, 56, 70, 72},
     {48, 68, 32, 112, 120, 136, 192, 176, 92, 192}, {40, 56, 24}},
    {13, {640, 656}, {7344}, {152, 72, 0, 232}, {8, 0, 56, 70, 72},
     {48, 68, 32, 112, 120, 136, 200, 184, 92, 200}, {40, 56, 24}},
    {14, {816, 832}, {7344}, {152, 72, 0, 232}, {8, 0, 56, 74, 80},
     {48, 68, 32, 112, 120, 136, 208, 192, 92, 208}, {40, 56, 32}},
    // clang-format on
}};

}  // namespace

std::optional<Layout> layout_of(int minor) {
  if (minor < kOldestMinor || minor > kNewestMinor) return std::nullopt;
  return kLayouts.at(minor - kOldestMinor);
}

}  // namespace gpuyard::python
