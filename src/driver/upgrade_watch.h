#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>

#include "base/child.h"
#include "base/time.h"
#include "probe/nvml/library.h"

namespace gpuyard {

/// The word that makes `internal-driver LIBRARY` a trial.
constexpr std::string_view kTrialArgument = "trial";

/// Notices that the driver's library on disk no longer fits the kernel module. A process that has the old library
/// loaded keeps working, so only a new one can tell: this starts one as a trial, from time to time and whenever the
/// library's file has changed.
class UpgradeWatch {
 public:
  /// `path` is what `library` was loaded by, and `interval` is that of the readings.
  UpgradeWatch(const nvml::Library& library, std::string path, Duration interval, std::string program = kThisProgram);

  /// Runs a trial if one is due, waits a moment for it, and says whether the last one met a mismatch.
  bool check();

 private:
  using FileId = std::optional<std::pair<dev_t, ino_t>>;

  [[nodiscard]] FileId file_id() const;
  void collect_trial();

  std::string program_;
  std::string path_;
  std::string file_;  // Where the loader found it.
  FileId file_at_last_trial_;
  Duration shortest_pause_;
  Instant next_trial_;
  std::optional<Pid> trial_;
  bool mismatch_ = false;
};

/// The whole of a trial's process.
[[noreturn]] void run_trial(const std::string& path);

}  // namespace gpuyard
