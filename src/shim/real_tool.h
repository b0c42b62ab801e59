#pragma once

#include <span>
#include <string>

#include "base/result.h"

namespace gpuyard::shim {

/// The nvidia-smi that the view wraps.
class RealTool {
 public:
  struct Output {
    std::string text;
    int status = 0;  // As a shell gives it.
  };

  /// The first on the PATH that is no wrapper, or the simulator's stand-in.
  static Result<RealTool> find();

  /// Runs it to its end. Its stderr is ours. Throws Failure if it cannot be started.
  [[nodiscard]] Output run(std::span<const std::string> words) const;

  /// Replaces this process, and so returns only to say that it could not.
  [[nodiscard]] int become(std::span<const std::string> words) const;

 private:
  explicit RealTool(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

}  // namespace gpuyard::shim
