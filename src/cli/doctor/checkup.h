#pragma once

#include <string>
#include <vector>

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

using Checks = std::vector<Check>;

}  // namespace gpuyard
