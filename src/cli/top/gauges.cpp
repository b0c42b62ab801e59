#include "cli/top/gauges.h"

namespace gpuyard::top {

Ink load_ink(double percent) { return percent >= 60 ? Ink::kGreen : Ink::kYellow; }

Ink memory_ink(double percent) { return percent >= 95 ? Ink::kRed : Ink::kBlue; }

Text bar(std::optional<double> percent, int width, InkRule ink) {
  if (!percent || width <= 0) return {};
  const int filled = static_cast<int>(std::lround(std::clamp(*percent, 0.0, 100.0) / 100 * width));
  const int shown = *percent >= 1 ? std::max(filled, 1) : filled;
  return {{repeated("■", shown), {ink(*percent)}}, {repeated("·", width - shown), kFaint}};
}

void draw_graph(Canvas& canvas, Area area, const Percents& values, InkRule ink) {
  constexpr auto kBlocks = std::to_array<std::string_view>({" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"});
  for (int row = 0; row < area.height; ++row) {
    Text line;
    for (const std::optional<float> value : values) {
      const double percent = std::clamp(value.value_or(0), 0.0F, 100.0F);
      // The top eighth stays clear, to part the graph from the line above. Zero is a faint floor, unlike a gap.
      const int eighths = value ? 1 + static_cast<int>(std::lround(percent / 100 * (8 * area.height - 2))) : 0;
      line.push_back(
          {std::string{kBlocks.at(std::clamp(eighths - 8 * row, 0, 8))}, percent < 0.5 ? kFaint : Style{ink(percent)}});
    }
    canvas.put(area.x, area.y + area.height - 1 - row, area.width, line);
  }
}

Text missing() { return {{"-", kFaint}}; }

Text load_figure(std::optional<double> percent) {
  if (!percent) return missing();
  return {{fmt::format("{:.0f}%", *percent), *percent < 0.5 ? Style{} : Style{load_ink(*percent), true}}};
}

std::string short_size(double bytes) {
  const double gib = bytes / (1_GiB).real();
  if (bytes == 0) return "0";
  if (bytes < 1e6) return fmt::format("{:.0f}K", bytes / 1024);
  if (gib < 0.97) return fmt::format("{:.0f}M", gib * 1024);
  if (gib >= 999.5) return fmt::format("{:.1f}T", gib / 1024);
  return fmt::format("{:.{}f}G", gib, gib < 99.95 ? 1 : 0);
}

Text memory_figure(std::optional<double> used, std::optional<Bytes> limit) {
  if (!used) return missing();
  std::string part = short_size(*used);
  if (!limit) return {{part}};
  const std::string whole = short_size(limit->real());
  if (part.size() > 1 && part.back() == whole.back()) part.pop_back();
  const bool is_full = memory_ink(percent_of(used, limit->real()).value_or(0)) == Ink::kRed;
  return {{part, is_full ? kAlarm : Style{}}, {"/" + whole, kFaint}};
}

std::string short_duration(Duration span) {
  return span < 1min ? fmt::format("{}s", std::max<std::int64_t>(span / 1s, 0)) : duration_text(span);
}

}  // namespace gpuyard::top
