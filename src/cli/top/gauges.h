#pragma once

#include "cli/top/canvas.h"
#include "cli/top/picture.h"

namespace gpuyard::top {

// A reading that is missing is a faint dash in text, and a blank in a bar or a graph.

/// A booked GPU is meant to be busy, so high load is green. Memory turns red as it runs out.
Ink load_ink(double percent);
Ink memory_ink(double percent);
using InkRule = Ink (*)(double);

Text bar(std::optional<double> percent, int width, InkRule ink);
/// A column for each value, rising from the bottom of `area`.
void draw_graph(Canvas& canvas, Area area, const Percents& values, InkRule ink);

Text missing();
/// `91%`
Text load_figure(std::optional<double> percent);
/// `512M`, `9.0G`, in 1024s.
std::string short_size(double bytes);
/// `9.0/15.8G`, or `9.0G` with no limit.
Text memory_figure(std::optional<double> used, std::optional<Bytes> limit);
/// `7s`, `3m 07s`, `2h 04m`
std::string short_duration(Duration span);

}  // namespace gpuyard::top
