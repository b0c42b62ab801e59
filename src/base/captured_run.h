#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "base/units.h"

namespace gpuyard {

struct CapturedRun {
  bool succeeded = false;
  std::string output;
  std::string errors;

  [[nodiscard]] std::string_view first_error() const { return std::string_view{errors}.substr(0, errors.find('\n')); }
};

/// Runs a program from the PATH to its end, with `input` on stdin. The fault is kNotFound if it cannot be started, and
/// kRefused if it prints more than `most_output`.
Result<CapturedRun> run_captured(const std::vector<std::string>& words, std::string_view input = "",
                                 Bytes most_output = 1_MiB);

}  // namespace gpuyard
