#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace gpuyard {

/// One thing that `gpuyard doctor` looked at.
struct Check {
  enum class Verdict { kFine, kAdvice, kFault };

  Verdict verdict = Verdict::kFine;
  std::string subject;
  std::string finding;
  std::string file;  // Where `lines` go; empty if they are commands.
  std::vector<std::string> lines;
  std::vector<std::string> details;  // Shown under the finding.
};

constexpr auto names(Check::Verdict /*unused*/) {
  using enum Check::Verdict;
  return std::to_array<Named<Check::Verdict>>({{kFine, "ok"}, {kAdvice, "advice"}, {kFault, "fix"}});
}

inline void describe(Json& json, Check& check) {
  json("verdict", check.verdict);
  json("subject", check.subject);
  json("finding", check.finding);
  json("details", check.details);
  json.unless_default("file", check.file);
  json("lines", check.lines);
}

using Checks = std::vector<Check>;

}  // namespace gpuyard
