#pragma once

#include "insight/shape.h"

namespace gpuyard {

/// A finding's severity, and its place. Most notes ask for a change, so they come before "nothing to change".
enum class Rank { kCritical, kWarning, kNote, kGood, kAside };

/// One job as every check needs it, and what the checks have found.
class Examination {
 public:
  struct Claim {
    std::string_view code;
    Rank rank = Rank::kNote;
    std::string evidence;
    std::string advice;
    Weights when;  // Empty: the whole job.
    GpuSet gpus;
    std::optional<double> gpu_seconds;
  };

  Examination(std::span<const JobPart> parts, const Thresholds& thresholds);
  Examination(const Examination&) = delete;
  Examination& operator=(const Examination&) = delete;

  void add(Claim claim) { claims_.push_back(std::move(claim)); }
  [[nodiscard]] bool has(std::string_view code) const { return std::ranges::count(claims_, code, &Claim::code) > 0; }
  [[nodiscard]] bool has_warning() const;
  /// In order of importance.
  [[nodiscard]] std::vector<Finding> findings() const;

  /// `GPU 0`, `GPUs 1, 2 and 3`, `the 4 GPUs of node g2`
  [[nodiscard]] std::string named(const GpuSet& gpus) const;
  /// A job that has only just begun may still be starting, whatever it looks like.
  [[nodiscard]] bool is_young() const { return running && total(readings.seconds) < kYouthSeconds; }
  /// Whether its GPUs are all fractions or shared cards, which are booked for light use.
  [[nodiscard]] bool has_only_parts() const;
  /// So many for each node, rounded up.
  [[nodiscard]] int per_node(double amount) const { return static_cast<int>(std::ceil(amount / nodes)); }

  static constexpr double kYouthSeconds = 600;
  /// With less, no program is at work.
  static constexpr double kRestingCores = 0.1;

  const Thresholds& thresholds;
  Readings readings;
  Shape shape;
  JobKind kind = JobKind::kFile;
  double nodes = 1;
  bool running = false;
  bool requested = false;
  std::uint64_t oom_kills = 0;

 private:
  std::vector<Claim> claims_;
};

/// The GPU time in `when` for which these did nothing.
double idle_gpu_seconds(const GpuSet& gpus, const Weights& when);
/// The GPU time in `when` for which the job had them.
double held_gpu_seconds(const GpuSet& gpus, const Weights& when);

// In the order in which they run. A check leaves out what follows from an earlier finding.
void check_out_of_memory(Examination& job);
void check_gpu_memory(Examination& job);
void check_throttling(Examination& job);
void check_cooperation(Examination& job);
void check_idle_ends(Examination& job);
void check_starvation(Examination& job);
void check_cores(Examination& job);
void check_ram(Examination& job);

}  // namespace gpuyard
