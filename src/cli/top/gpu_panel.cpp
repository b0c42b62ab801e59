#include "cli/top/gpu_panel.h"

#include "base/text.h"
#include "cli/top/columns.h"
#include "cli/top/gauges.h"
#include "cli/top/gpu_text.h"

namespace gpuyard::top {
namespace {

constexpr int kNarrowestCard = 40;
constexpr int kCardFrame = 4;  // Two borders, the holders and the bars.
constexpr int kTallestGraph = 8;
constexpr int kNarrowestRow = 38;
constexpr int kRowsFrame = 3;  // Two borders and the headings.
constexpr int kChipWidth = 11;

int rows_for(std::size_t count, int columns) { return (static_cast<int>(count) + columns - 1) / columns; }

/// One of `count` equal parts of the area's width.
Area slice_of(Area area, int place, int count) {
  const int left = area.width * place / count;
  return {area.x + left, area.y, area.width * (place + 1) / count - left, area.height};
}

int seconds_per_column(Duration span, int width) {
  return std::max(1, static_cast<int>(std::lround(to_seconds(span) / std::max(width, 1))));
}

std::string reach_text(Duration span, int width) {
  const double seconds = width * seconds_per_column(span, width);
  return seconds < 55 ? fmt::format("last {} s", seconds) : fmt::format("last {} min", std::round(seconds / 30) / 2);
}

/// Draws one GPU, in any form.
struct GpuPainter {
  Canvas& canvas;
  const Picture& picture;
  const GpuStatus& gpu;
  Duration span;

  void history(Area area, Percents Trail::* slots, InkRule ink) const {
    const Trail* trail = picture.trail_of(gpu);
    if (trail == nullptr || area.width <= 0) return;
    draw_graph(canvas, area, trail->means(trail->*slots, area.width, seconds_per_column(span, area.width)), ink);
  }

  void meter(Area area, const std::string& name, const Text& figure, int figure_width, std::optional<double> percent,
             InkRule ink) const {
    const int bar_x = static_cast<int>(name.size()) + 1;
    const int bar_width = area.width - bar_x - figure_width - 1;
    canvas.put(area.x, area.y, area.width, {{name, kFaint}});
    canvas.put(area.x + bar_x, area.y, bar_width, bar(percent, bar_width, ink));
    canvas.put_right(area.x, area.y, area.width, figure);
  }

  [[nodiscard]] Text memory() const { return memory_figure(real(gpu.memory_used), gpu.memory_limit); }

  void card(Area area) const {
    const Style border = is_faulty(gpu) ? Style{Ink::kRed} : kFaint;
    const Text sensors = (gpu.temperature_celsius ? temperature_text(gpu) : Text{}) +
                         (gpu.power_watts ? Text{{"  "}} + power_text(gpu) : Text{});
    canvas.box(area, label_text(gpu) + Text{{gpu.name.empty() ? "" : " " + gpu.name}}, sensors, border);
    const Area inner{area.x + 2, area.y + 1, area.width - 4, area.height - 2};
    canvas.put(inner.x, inner.y, inner.width, holders_text(gpu, picture.node.time, Length::kFull));
    if (gpu.problem) {
      const std::vector<Text> lines = wrapped({{*gpu.problem}}, inner.width);
      for (int row = 0; row < std::min<int>(inner.height - 1, static_cast<int>(lines.size())); ++row)
        canvas.put(inner.x, inner.y + 1 + row, inner.width, lines[row]);
      return;
    }
    const int half = (inner.width - 2) / 2;
    const Area left{inner.x, inner.y + 1, half, inner.height - 2};
    const Area right{inner.x + inner.width - half, left.y, half, left.height};
    meter(left, "load", load_figure(gpu.utilization_percent), 4, gpu.utilization_percent, load_ink);
    meter(right, "mem", memory(), 10, half >= 19 ? memory_percent(gpu) : std::nullopt, memory_ink);
    history({left.x, left.y + 1, half, left.height}, &Trail::load, load_ink);
    history({right.x, right.y + 1, half, right.height}, &Trail::memory, memory_ink);
    const auto rate = [](std::optional<double> bytes) { return bytes ? metric_text(*bytes, "B/s") : "-"; };
    const Text pcie{{fmt::format("PCIe to GPU {}, from {}", rate(gpu.pcie.to_gpu), rate(gpu.pcie.from_gpu)), kFaint}};
    canvas.rule(area.x + 1, area.y + area.height - 1, area.width - 2, {{reach_text(span, half), kFaint}},
                gpu.pcie.to_gpu || gpu.pcie.from_gpu ? pcie : Text{});
  }

  void row(int y, const std::array<Column, 11>& columns) const {
    const auto& [label, name, holders, load, load_bar, load_past, used, used_bar, used_past, heat, power] = columns;
    label.put(canvas, y, label_text(gpu));
    name.put(canvas, y, {{gpu.name, kFaint}});
    holders.put(canvas, y, holders_text(gpu, picture.node.time, holders.width >= 24 ? Length::kFull : Length::kBrief));
    if (gpu.problem) return canvas.put(load.x, y, power.x + power.width - load.x - 1, {{*gpu.problem, {Ink::kRed}}});
    load.put(canvas, y, load_figure(gpu.utilization_percent));
    load_bar.put(canvas, y, bar(gpu.utilization_percent, load_bar.width, load_ink));
    history({load_past.x, y, load_past.width, 1}, &Trail::load, load_ink);
    used.put(canvas, y, memory());
    used_bar.put(canvas, y, bar(memory_percent(gpu), used_bar.width, memory_ink));
    history({used_past.x, y, used_past.width, 1}, &Trail::memory, memory_ink);
    heat.put(canvas, y, temperature_text(gpu));
    power.put(canvas, y, power_text(gpu));
  }

  void chip(Area area) const {
    const bool has_load =
        gpu.state != GpuState::kFree && gpu.state != GpuState::kKept && !is_faulty(gpu) && gpu.utilization_percent;
    canvas.put_right(area.x, area.y, 4, label_text(gpu));
    const Text state{{std::string{gpu.state == GpuState::kPartitioned ? "MIG" : name_of(gpu.state)},
                      is_faulty(gpu) ? kAlarm : kFaint}};
    canvas.put(area.x + 5, area.y, area.width - 5, has_load ? load_figure(gpu.utilization_percent) : state);
  }
};

bool all_alike(std::span<const GpuStatus> gpus) {
  return std::ranges::count(gpus, gpus.front().name, &GpuStatus::name) == std::ssize(gpus);
}

std::array<Column, 11> row_columns(const Picture& picture, Area area, Duration span) {
  int label = 3;
  int name = 0;
  int holders = 12;
  for (const GpuStatus& gpu : picture.node.gpus) {
    label = std::max(label, width_of(label_text(gpu)));
    name = std::max(name, width_of({{gpu.name}}));
    holders = std::max(holders, width_of(holders_text(gpu, picture.node.time, Length::kFull)));
  }
  constexpr int kWidestGraph = 120;
  if (all_alike(picture.node.gpus)) name = 0;
  const int brief = area.width < 60 ? 10 : 16;
  auto columns = std::to_array<Column>({{"GPU", label, label, 0, true},
                                        {"MODEL", std::min(name, 22), name, 10},
                                        {"HELD BY", brief, std::clamp(holders, 24, 40), 2},
                                        {"LOAD", 4, 4, 1, true},
                                        {"", 10, 16, 8},
                                        {"", area.width < 60 ? 4 : 12, kWidestGraph, 4},
                                        {"MEMORY", 10, 10, 3, true},
                                        {"", 10, 16, 9},
                                        {"", 8, kWidestGraph, 5},
                                        {"TEMP", 4, 4, 6, true},
                                        {"POWER", 8, 8, 7, true}});
  fit_columns(columns, area.x, area.width);
  for (Column& column : columns) {
    if (column.most == kWidestGraph && column.width >= 12) column.heading = reach_text(span, column.width);
  }
  return columns;
}

void draw_rows(Canvas& canvas, Area area, const Picture& picture, int columns, Duration span) {
  const std::vector<GpuStatus>& gpus = picture.node.gpus;

  canvas.box(area, {{"GPUs", kAccent}}, {{all_alike(gpus) ? gpus.front().name : "", kFaint}});
  const int count = static_cast<int>(gpus.size());
  const int rows = rows_for(gpus.size(), columns);
  for (int place = 0; place < columns && place * rows < count; ++place) {
    const Area part = slice_of({area.x + 1, area.y, area.width - 2, 0}, place, columns);
    const auto table = row_columns(picture, {part.x + 1, 0, part.width - 2, 0}, span);
    for (const Column& column : table) column.put(canvas, area.y + 1, {{column.heading, kFaint}});
    for (int row = 0; row < rows && place * rows + row < count; ++row)
      GpuPainter{canvas, picture, gpus[place * rows + row], span}.row(area.y + 2 + row, table);
  }
}

}  // namespace

int GpuLayout::height(std::size_t gpus) const {
  const int rows = rows_for(gpus, columns);
  if (form == Form::kCards) return rows * (kCardFrame + graph_height);
  return form == Form::kRows && rows > 0 ? rows + kRowsFrame : rows;
}

std::vector<GpuLayout> gpu_layouts(int width, std::size_t gpus) {
  std::vector<GpuLayout> layouts;
  const int most_cards = std::min(width / kNarrowestCard, static_cast<int>(gpus));
  for (int graph = kTallestGraph; graph >= 2; --graph) {
    for (int columns = 1; columns <= most_cards; ++columns) {
      // A tall graph needs a wide card, and a grid is best without holes.
      const bool has_holes = rows_for(gpus, columns) * columns - static_cast<int>(gpus) > 1;
      if (!has_holes && graph <= width / columns / 12) layouts.push_back({GpuLayout::Form::kCards, columns, graph});
    }
  }
  for (int columns = 1; columns <= std::max(width / kNarrowestRow, width >= 24 ? 1 : 0); ++columns)
    layouts.push_back({GpuLayout::Form::kRows, columns});
  layouts.push_back({GpuLayout::Form::kChips, std::max(width / kChipWidth, 1)});
  return layouts;
}

void draw_gpus(Canvas& canvas, Area area, const Picture& picture, GpuLayout layout, Duration span) {
  const std::vector<GpuStatus>& gpus = picture.node.gpus;
  if (gpus.empty() || area.height <= 0) return;
  if (layout.form == GpuLayout::Form::kRows) return draw_rows(canvas, area, picture, layout.columns, span);
  const int height = layout.height(1);
  const int places = area.height / height * layout.columns;
  for (int at = 0; at < std::min<int>(places, static_cast<int>(gpus.size())); ++at) {
    const Area place = slice_of({area.x, area.y + at / layout.columns * height, area.width, height},
                                at % layout.columns, layout.columns);
    const GpuPainter painter{canvas, picture, gpus[at], span};
    if (at == places - 1 && places < std::ssize(gpus)) {
      canvas.put_right(place.x, place.y, place.width, {{fmt::format("+{} more", std::ssize(gpus) - at), kFaint}});
    } else if (layout.form == GpuLayout::Form::kCards) {
      painter.card(place);
    } else {
      painter.chip(place);
    }
  }
}

}  // namespace gpuyard::top
