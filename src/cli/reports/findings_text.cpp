#include "cli/reports/findings_text.h"

#include "base/terminal_text.h"
#include "base/text.h"

namespace gpuyard {
namespace {

std::string paragraph(std::string_view lead, std::string_view text, std::size_t width) {
  return wrapped_line(fmt::format("{}{}", lead, printable(trim(text))), std::min(width, kUsualWidth), lead.size()) +
         "\n";
}

}  // namespace

std::string findings_text(std::span<const Finding> findings, std::size_t width) {
  constexpr double kFewestHoursShown = 0.05;
  std::string text;
  for (const Finding& finding : findings) {
    text += fmt::format(
        "  {}: {} ({}{})\n", name_of(finding.severity), printable(finding.title), printable(finding.code),
        finding.gpu_hours >= kFewestHoursShown ? fmt::format(", {} at stake", gpu_hours_text(*finding.gpu_hours)) : "");
    text += paragraph("    ", finding.evidence, width);
    if (!finding.advice.empty()) text += paragraph("    > ", finding.advice, width);
  }
  return text;
}

std::string gpu_hours_text(double hours) { return fmt::format("{:.{}f} GPU-hours", hours, hours < 10 ? 1 : 0); }

}  // namespace gpuyard
