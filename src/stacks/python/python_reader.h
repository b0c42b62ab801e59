#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gpuyard {

/// Another process's memory. Nothing in it is trusted, and it changes while it is read.
class ProcessMemory {
 public:
  virtual ~ProcessMemory() = default;
  /// Gives how many bytes it could read from `address` on.
  virtual std::size_t read(std::uint64_t address, std::span<std::byte> into) = 0;
};

struct PythonFrame {
  std::string file;  // Valid UTF-8, like the others.
  std::string function;
  int line = 0;  // 0 if the instruction has none.
};

struct PythonStack {
  enum class Outcome {
    kRead,
    kNoFrames,  // It runs no Python just now, as while it starts or exits.
    kTorn,      // It changed under every attempt, so Python code is running.
    kGone,      // The process has ended or called exec.
  };

  Outcome outcome = Outcome::kRead;
  std::vector<PythonFrame> frames;  // The innermost first. None unless the outcome is kRead.
  /// The method or attribute that the innermost frame is calling, which has no frame since it is not Python: `item` in
  /// `loss.item()`. Empty unless that is certain.
  std::string callee;
};

/// Walks the frames of one CPython process without stopping it. It reads frames and code, and never a variable.
class PythonReader {
 public:
  /// `maps` is the text of the process's /proc/PID/maps. `memory` must outlive the reader. The fault is kNotFound if it
  /// has no Python, kStarting if that is not ready yet, and kUnavailable for a version or build that is not known.
  static Result<std::unique_ptr<PythonReader>> open(ProcessMemory& memory, std::string_view maps);

  virtual ~PythonReader() = default;
  /// `3.12`
  [[nodiscard]] virtual std::string version() const = 0;
  /// Of the thread that the process began with, or that forked it.
  virtual PythonStack main_thread() = 0;
  /// Those of its other threads that could be read, up to a bound.
  virtual std::vector<PythonStack> other_threads() = 0;
};

}  // namespace gpuyard
