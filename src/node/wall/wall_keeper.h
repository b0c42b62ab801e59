#pragma once

#include "formats/config.h"
#include "node/environments/environments.h"
#include "node/gpu_survey.h"
#include "node/wall/exempt_users.h"
#include "share/wall_plan.h"

namespace gpuyard {

/// Makes the wall follow the bookings.
class WallKeeper {
 public:
  struct Parts {
    Host& host;
    Accounts& accounts;
    const Config& config;
    const Environments& environments;
    const GpuSurvey& survey;
    const GpuProcesses& gpu_processes;
    std::function<bool()> is_slurm_node;
  };

  WallKeeper(Parts parts, Archive& archive, std::string saved_exemptions, EventLoop::Task wake)
      : parts_(std::move(parts)),
        exempt_(parts_.host.loop(), parts_.accounts, archive, std::move(saved_exemptions), std::move(wake)),
        started_(parts_.host.now()) {}

  /// Whether the cards that this user books now may be numbered anew for them.
  [[nodiscard]] bool stands_before(Uid user) const;
  /// Call before a grant is acknowledged, and at least once a second. With `for_grant`, it does not wait to learn more.
  void follow(const Snapshot& snapshot, bool can_book, bool for_grant);
  [[nodiscard]] WallStatus status(const Snapshot& snapshot, Uid asker) const;

 private:
  /// A container that has been announced, and not found yet.
  struct Arrival {
    std::uint32_t newest_cgroup = 0;  // Before it.
    Instant announced;
    Instant client_last_seen;
  };

  [[nodiscard]] bool can_stand() const;
  [[nodiscard]] bool knows_enough(const Snapshot& snapshot) const;
  [[nodiscard]] std::optional<std::string> problem() const;
  [[nodiscard]] std::vector<IdRange> spared_users() const;
  [[nodiscard]] WallScene scene(const Snapshot& snapshot) const;
  [[nodiscard]] WallHolder holder_of(const Environment& environment, Instant now) const;
  void notice_displays(const Snapshot& snapshot);
  void notice_arrivals(Instant now);
  void log_changes();

  Parts parts_;
  ExemptUsers exempt_;
  Instant started_;
  bool was_enabled_ = false;  // Then a filter may be in force, which a reload must open.
  bool has_followed_ = false;
  bool can_book_ = true;
  std::map<std::string, Instant> displays_;  // When each was last seen, by UUID.
  std::map<std::string, Arrival> arrivals_;  // By ticket.
  std::optional<std::string> failure_;       // Of the last plan.
  std::string last_said_;
};

}  // namespace gpuyard
