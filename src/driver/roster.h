#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/gpu.h"

namespace gpuyard {

/// Every GPU seen since the daemon started. A failed GPU no longer says who it is, so this remembers.
class Roster {
 public:
  /// Completes `latest` from memory and logs what changed. A card that it lacks is kept, in the state `unlisted`.
  void take(DriverView latest, GpuHealth unlisted);

  /// Counts against the card, and against the MIG instances concerned: all of them, if none is named.
  void count_xid(const std::string& card_uuid, std::optional<int> gpu_instance, int code);

  [[nodiscard]] const DriverView& view() const { return view_; }

 private:
  void recall_identities(std::vector<Gpu>& gpus) const;
  void recall_unlisted(DriverView& latest, GpuHealth unlisted) const;
  void keep_doubt(std::vector<Gpu>& gpus);
  void log_changes(const DriverView& latest) const;

  DriverView view_;
  std::map<std::string, std::map<int, std::uint64_t>> xid_counts_;  // By UUID.
  std::optional<Instant> doubt_since_;  // Since when the lists have held a PID that is not this namespace's.
  bool doubt_lasts_ = false;
};

}  // namespace gpuyard
