#include "cli/reports/findings_text.h"

#include "base/text.h"
#include "cli/output.h"

namespace gpuyard {
namespace {

/// Splits at spaces, but neither between backticks nor before a percent sign.
std::vector<std::string> unbreakable_words(std::string_view text) {
  std::vector<std::string> words;
  bool in_code = false;
  for (const std::string_view word : split(text, ' ')) {
    if (in_code || (word.starts_with('%') && !words.empty())) {
      words.back() += fmt::format(" {}", word);
    } else {
      words.emplace_back(word);
    }
    in_code ^= std::ranges::count(word, '`') % 2 == 1;
  }
  return words;
}

std::string wrapped_paragraph(std::string_view lead, std::string_view text) {
  constexpr std::size_t kLineWidth = 80;
  std::string lines;
  std::string line{lead};
  for (const std::string& word : unbreakable_words(printable(text))) {
    if (line.size() > lead.size() && text_width(line) + 1 + text_width(word) > kLineWidth)
      lines += std::exchange(line, std::string(lead.size(), ' ')) + "\n";
    line += " " + word;
  }
  return lines + line + "\n";
}

}  // namespace

std::string findings_text(std::span<const Finding> findings) {
  constexpr double kFewestHoursShown = 0.05;
  std::string text;
  for (const Finding& finding : findings) {
    text += fmt::format(
        "  {}: {} ({}{})\n", name_of(finding.severity), printable(finding.title), printable(finding.code),
        finding.gpu_hours >= kFewestHoursShown ? fmt::format(", {} at stake", gpu_hours_text(*finding.gpu_hours)) : "");
    text += wrapped_paragraph("   ", finding.evidence);
    if (!finding.advice.empty()) text += wrapped_paragraph("    >", finding.advice);
  }
  return text;
}

std::string gpu_hours_text(double hours) { return fmt::format("{:.{}f} GPU-hours", hours, hours < 10 ? 1 : 0); }

}  // namespace gpuyard
