#pragma once

#include <map>
#include <memory>

#include "node/wall/device_wall.h"
#include "node/wall/filter_handover.h"

namespace gpuyard {

/// The wall in the real kernel. It opens when this is gone, unless systemd keeps it for the next daemon.
class SystemWall : public DeviceWall {
 public:
  struct Setup {
    WallSettings settings;
    std::string socket;
    std::string device_files = "/dev/nvidia";
    FilterHandover handover;
  };

  explicit SystemWall(Setup setup);

  [[nodiscard]] const Facts& facts() const override { return facts_; }
  Result<> hold(const WallPlan& plan, Duration time) override;
  [[nodiscard]] std::vector<std::uint32_t> cgroup_ids(const std::string& path) const override;

 private:
  Result<> raise(const WallSettings& settings, std::optional<Result<LoadedFilter>> given);
  Result<> write(const WallPlan& plan);
  void hold_until(std::uint64_t nanoseconds);

  FilterHandover handover_;
  Facts facts_;
  UniqueFd sole_wall_;  // A name that shows to other daemons that the cgroup has its wall.
  LoadedFilter filter_;
  std::shared_ptr<FilterTable> table_;  // Null if there is no filter.
  std::map<WallPass, std::size_t> slots_;
  std::string cgroup_root_;
  bool has_taken_over_ = false;
};

}  // namespace gpuyard
