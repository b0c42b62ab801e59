#pragma once

#include "model/gpu.h"
#include "model/gpu_health.h"

// Whether a card is fit for new work. docs/reference/daemon.md has the rules.

namespace gpuyard {

/// What a daemon remembers of a card, because the card does not tell it again.
struct CardRecord {
  /// What the card has shown since those Xids, and only a reset takes back.
  struct Signs {
    std::uint64_t corrected_errors = 0;
    std::uint64_t uncorrected_errors = 0;
    bool remap_pending = false;
    bool retirement_pending = false;
    bool asks_for_reset = false;
    bool operator==(const Signs&) const = default;
  };

  std::string uuid;
  std::string boot;
  std::vector<int> xids;  // Only those after which it is unfit.
  Signs signs;
  std::vector<std::string> accepted;  // The texts of problems.

  [[nodiscard]] bool is_empty() const { return xids.empty() && accepted.empty(); }
  bool operator==(const CardRecord&) const = default;
};

/// Such as `uncontained memory error`, for an Xid after which a card is unfit.
std::optional<std::string_view> grave_xid_text(int code);

/// The card itself, or a MIG instance's.
const Gpu& card_of(const DriverView& driver, const Gpu& gpu);

/// What the card's newest reading shows.
std::vector<HealthProblem> reported_problems(const Gpu& card);

/// All of a GPU's problems, the gravest first. A MIG instance has those of its card, whose record this is.
std::vector<HealthProblem> health_problems(const DriverView& driver, const Gpu& gpu, const CardRecord& record);

/// Such as `it needs a reset (Xid 95: uncontained memory error)`. Nothing if no problem makes the card unfit.
std::optional<std::string> unfitness_text(std::span<const HealthProblem> problems);

}  // namespace gpuyard
