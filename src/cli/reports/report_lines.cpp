#include "cli/reports/report_lines.h"

#include <algorithm>
#include <cmath>

#include "base/terminal_text.h"
#include "base/text.h"

namespace gpuyard {
namespace {

constexpr std::size_t kLabelWidth = 12;
constexpr std::size_t kValueWidth = 27;
constexpr std::size_t kLongestBar = 20;
constexpr std::size_t kShortestBar = 5;

std::string bar(double share, std::size_t length) {
  std::string text;
  const auto full = static_cast<std::size_t>(std::lround(std::clamp(share, 0.0, 1.0) * static_cast<double>(length)));
  for (std::size_t cell = 0; cell < length; ++cell) text += cell < full ? "█" : "░";
  return text;
}

}  // namespace

std::string lines_text(const std::vector<ReportLine>& lines, std::size_t width) {
  std::size_t label_width = kLabelWidth;
  std::size_t value_width = kValueWidth;
  for (const ReportLine& line : lines) {
    label_width = std::max(label_width, line.label.size());
    if (line.share) value_width = std::max(value_width, line.value.size() + 1);
  }
  const std::size_t indent = 2 + label_width + 1;
  const std::size_t bar_length = std::min(kLongestBar, width - std::min(width, indent + value_width + 1));
  std::string text;
  for (const ReportLine& line : lines) {
    const bool has_bar = line.share && bar_length >= kShortestBar;
    const std::string value =
        has_bar ? padded(line.value, value_width) + " " + bar(*line.share, bar_length) : printable(line.value);
    text += wrapped_line(fmt::format("  {} {}{}{}", padded(line.label, label_width), value,
                                     line.remark.empty() ? "" : "  ", line.remark),
                         width, indent) +
            "\n";
  }
  return text;
}

void add_owner_lines(const JobReport& job, std::vector<ReportLine>& lines) {
  lines.push_back({"User", job.user});
  // Outside Slurm, `partition` holds the owner's group, which often only repeats their name.
  if (job.partition && job.kind == JobKind::kSlurm) {
    lines.push_back({"Partition", *job.partition});
  } else if (job.partition && job.partition != job.user) {
    lines.push_back({"Group", *job.partition});
  }
}

ReportLine peak_line(std::string label, std::optional<Bytes> peak, std::optional<Bytes> limit) {
  if (!peak) return {std::move(label), std::string{kNotMeasured}};
  if (!limit || limit->count == 0) return {std::move(label), size_text(*peak) + " peak"};
  const auto as_asked = decimal_size_text(*limit);
  return {std::move(label), share_text(*peak, *limit) + " peak", peak->real() / limit->real(),
          as_asked ? "(of " + *as_asked + ")" : ""};
}

}  // namespace gpuyard
