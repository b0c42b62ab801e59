#pragma once

#include "cli/top/canvas.h"
#include "cli/top/view.h"

namespace gpuyard::top {

struct Size {
  int width = 0;
  int height = 0;
  bool operator==(const Size&) const = default;
};

/// The whole screen, from these alone.
Canvas draw_screen(std::span<const Machine> machines, const View& view, Size size);
/// One frame that is as high as it takes to show everything, with no word about keys.
Canvas draw_printout(std::span<const Machine> machines, int width);
/// The view with its scrolling held to what the screen has to show.
View within_bounds(View view, std::span<const Machine> machines, Size size);

}  // namespace gpuyard::top
