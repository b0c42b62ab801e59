#include "cli/top/columns.h"

#include <algorithm>

namespace gpuyard::top {

void Column::put(Canvas& canvas, int y, const Text& text) const {
  if (to_the_right) return canvas.put_right(x, y, width, text);
  canvas.put(x, y, width, text);
}

void fit_columns(std::span<Column> columns, int x, int room) {
  const auto spare_with = [&](int gap) {
    int spare = room + gap;
    for (const Column& column : columns) spare -= column.width > 0 ? column.width + gap : 0;
    return spare;
  };
  for (Column& column : columns) column.width = column.least;
  while (spare_with(1) < 0 && std::ranges::count(columns, 0, &Column::width) < std::ssize(columns))
    std::ranges::max_element(columns, {}, [](const Column& one) { return one.width > 0 ? one.rank : -1; })->width = 0;
  const int gap = spare_with(2) >= std::ssize(columns) ? 2 : 1;
  for (int spare = spare_with(gap), before = 0; spare != before;) {
    before = spare;
    for (Column& column : columns) {
      if (spare <= 0 || column.width == 0 || column.width >= column.most) continue;
      ++column.width;
      --spare;
    }
  }
  for (Column& column : columns) {
    column.x = x;
    if (column.width > 0) x += column.width + gap;
  }
}

}  // namespace gpuyard::top
