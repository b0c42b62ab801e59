#pragma once

#include "api/messages.h"

namespace gpuyard::shim {

/// What the caller's environment has now.
struct Holding {
  struct Gpu {
    std::optional<int> index;  // Only where nvidia-smi is sure to number it so, and it is a card.
    std::string uuid;          // Or the start of it.
    std::optional<Bytes> fraction;
    std::optional<int> machines_index;  // As gpuyard calls its card.
  };
  std::vector<Gpu> gpus;
  std::vector<Pid> members;
  std::string capacity;  // The fraction, as it was typed.
};

/// Asks the environment's daemon. It starts none and waits briefly, since nvidia-smi is what people run when things
/// are broken.
class HoldingSource {
 public:
  HoldingSource();

  /// Nothing outside an environment. Says on stderr when the booking has ended or the daemon is away.
  std::optional<Holding> ask();

  /// Says on stderr how to get a GPU, if the wall keeps the caller from any.
  void tell_of_wall(bool in_environment) const;

  /// Whether a process started with this environment's id. That finds members without the daemon, and those that it
  /// has not seen yet or knows by another namespace's PID.
  [[nodiscard]] bool is_marked(Pid pid) const;

 private:
  [[nodiscard]] Result<Grant> ask_daemon() const;

  std::optional<std::string> id_;
  std::optional<std::string> job_daemon_;
  std::optional<Holding> last_;
  bool is_away_ = false;
};

}  // namespace gpuyard::shim
