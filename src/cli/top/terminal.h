#pragma once

#include "cli/top/screen.h"

namespace gpuyard::top {

/// Of the terminal on stdout, if it is one and knows.
std::optional<Size> terminal_size();

/// Holds the terminal on stdin and stdout, full screen and key by key. It gives it back as it was when it goes, when
/// the process is suspended, and on any signal that ends the process and can be caught. There is at most one.
class Terminal {
 public:
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  /// Writes the lines that have changed.
  void show(std::vector<std::string> lines);
  /// What was typed, which is empty after `patience`, a resize or wake(). Nothing once the terminal has gone.
  std::optional<std::string> wait_for_keys(Duration patience);
  /// For any thread or signal handler, at any time.
  static void wake();

 private:
  std::vector<std::string> shown_;
};

}  // namespace gpuyard::top
