#pragma once

#include <span>

#include "cli/top/canvas.h"

namespace gpuyard::top {

/// A table's column, which grows from `least` to `most` as room allows.
struct Column {
  std::string heading;
  int least = 0;  // Zero leaves the column out.
  int most = 0;
  int rank = 0;  // Where room is short, the highest rank goes first.
  bool to_the_right = false;

  int x = 0;
  int width = 0;

  void put(Canvas& canvas, int y, const Text& text) const;
};

/// Sets each column's place and width.
void fit_columns(std::span<Column> columns, int x, int room);

}  // namespace gpuyard::top
