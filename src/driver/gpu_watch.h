#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/child.h"
#include "base/time.h"
#include "driver/roster.h"
#include "model/gpu.h"

namespace gpuyard {

class DriverChild;

/// The daemon's view of the GPUs, from a child process that may hang or die at any moment.
///
/// Starting NVML afresh can cure a sick GPU, but can as well hang on it. So a child that still reads some GPUs is
/// replaced only after a second one, started beside it, has done better.
class GpuWatch {
 public:
  struct Options {
    Duration interval;
    std::string library = "libnvidia-ml.so.1";
    std::vector<std::string> variables;  // Extra `NAME=value` for the child.
    std::string program = kThisProgram;
    Duration patience = 3s;  // How late a reading may be before its GPU counts as hung.
    Duration settling = 2s;  // How long a new child has for its first readings.
  };

  explicit GpuWatch(Options options);
  GpuWatch(const GpuWatch&) = delete;
  GpuWatch& operator=(const GpuWatch&) = delete;
  /// Kills the child, and does not wait for it.
  ~GpuWatch();

  /// Takes in what the child has sent, and replaces it if need be. Never blocks. Call it at least once an interval;
  /// readings are taken just before each multiple of the interval. Pointers into an earlier view become invalid.
  const DriverView& update(Instant now);
  /// Ends the child, so that nothing of ours has the driver open, and forgets its readings. The next update starts
  /// another.
  void rest();
  /// Becomes readable when the child has sent something. Invalid if it has ended.
  [[nodiscard]] UniqueFd news() const;

  /// As of the last update.
  [[nodiscard]] const DriverView& view() const { return roster_.view(); }

 private:
  void judge_successor();
  void consider_successor();
  void retire(std::unique_ptr<DriverChild>& child);

  Options options_;
  std::optional<Instant> last_update_;
  Duration listened_{};  // The clock of all deadlines. It stands still while the daemon is not running.
  Duration last_sound_{};
  Duration last_troubled_{};
  Duration last_attempt_{};
  Duration back_off_{};
  std::unique_ptr<DriverChild> current_;
  std::unique_ptr<DriverChild> successor_;
  std::vector<Pid> dying_;
  Roster roster_;
};

}  // namespace gpuyard
