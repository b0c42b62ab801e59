#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "nvml_abi.h"

namespace gpuyard::nvml {

/// The UUID behind each card's handle, for every thread. A card that has just raised an Xid may no longer give it.
class CardNames {
 public:
  void add(Device card, const std::string& uuid) {
    const std::scoped_lock lock{mutex_};
    uuids_[card] = uuid;
  }

  [[nodiscard]] std::optional<std::string> uuid_of(Device card) const {
    const std::scoped_lock lock{mutex_};
    const auto found = uuids_.find(card);
    return found == uuids_.end() ? std::nullopt : std::optional{found->second};
  }

 private:
  mutable std::mutex mutex_;
  std::map<Device, std::string> uuids_;
};

}  // namespace gpuyard::nvml
