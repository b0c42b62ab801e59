#include "cli/reports/report_lines.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "cli/output.h"

namespace gpuyard {
namespace {

constexpr std::size_t kLabelWidth = 12;
constexpr std::size_t kValueWidth = 27;
constexpr int kBarLength = 20;

std::string bar(double share) {
  std::string text;
  const auto full = std::lround(std::clamp(share, 0.0, 1.0) * kBarLength);
  for (int cell = 0; cell < kBarLength; ++cell) text += cell < full ? "█" : "░";
  return text;
}

}  // namespace

std::string lines_text(const std::vector<ReportLine>& lines) {
  std::size_t label_width = kLabelWidth;
  std::size_t value_width = kValueWidth;
  for (const ReportLine& line : lines) {
    label_width = std::max(label_width, line.label.size());
    if (line.share) value_width = std::max(value_width, line.value.size() + 1);
  }
  std::string text;
  for (const ReportLine& line : lines) {
    text += fmt::format("  {} {}", padded(line.label, label_width),
                        line.share ? padded(line.value, value_width) + " " + bar(*line.share) : printable(line.value));
    text += line.remark.empty() ? "\n" : "  " + line.remark + "\n";
  }
  return text;
}

ReportLine peak_line(std::string label, std::optional<Bytes> peak, std::optional<Bytes> limit) {
  if (!peak) return {std::move(label), std::string{kNotMeasured}};
  if (!limit || limit->count == 0) return {std::move(label), size_text(*peak) + " peak"};
  return {std::move(label), share_text(*peak, *limit) + " peak", peak->real() / limit->real()};
}

}  // namespace gpuyard
