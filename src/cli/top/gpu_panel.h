#pragma once

#include "cli/top/canvas.h"
#include "cli/top/picture.h"

namespace gpuyard::top {

/// How a machine's GPUs are drawn.
struct GpuLayout {
  enum class Form { kCards, kRows, kChips };

  Form form = Form::kChips;
  int columns = 1;
  int graph_height = 0;  // Of a card.

  [[nodiscard]] int height(std::size_t gpus) const;
};

/// The layouts that suit a width and this many GPUs to a machine, from the richest to the densest. Never empty.
std::vector<GpuLayout> gpu_layouts(int width, std::size_t gpus);

/// Graphs reach back by about `span`. If the area is too low, the last line counts the GPUs that were left out.
void draw_gpus(Canvas& canvas, Area area, const Picture& picture, GpuLayout layout, Duration span);

}  // namespace gpuyard::top
