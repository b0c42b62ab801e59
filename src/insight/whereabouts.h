#pragma once

#include <functional>

#include "model/finding.h"
#include "model/profile.h"

namespace gpuyard {

/// A place in the user's code at which threads spent time.
struct Spot {
  CodePlace place;
  bool is_one_line = false;  // Most of that time was at its line.
  std::string calling;       // What it was in for most of that time, if that is not the user's: `PIL's resize`.
};

/// Ranks that were at the same place.
struct RankGroup {
  std::vector<StackOwner> ranks;
  Activity kind = Activity::kOther;
  std::vector<Spot> spots;
  bool is_elsewhere = false;  // The others seem to wait for it.
};

/// Sums up some of a profile's samples by the user's innermost function. Lists have the largest share first.
class Whereabouts {
 public:
  Whereabouts(const Profile& profile, std::vector<StackSample> samples)
      : profile_(profile), samples_(std::move(samples)) {}

  /// In stacks of these kinds, or of all. A share is of all of the threads' time.
  [[nodiscard]] std::vector<Spot> of_main_threads(std::span<const Activity> kinds = {}) const;
  [[nodiscard]] std::vector<Spot> of_workers(std::span<const Activity> kinds = {}) const;
  /// The main threads' shares, without the kinds that they were never in.
  [[nodiscard]] std::vector<std::pair<Activity, double>> kinds() const;
  [[nodiscard]] std::optional<Activity> commonest_kind() const;
  /// None unless there are several ranks. One that is elsewhere comes first.
  [[nodiscard]] std::vector<RankGroup> group_ranks() const;

 private:
  using Test = std::function<bool(const StackSample&)>;

  [[nodiscard]] std::vector<Spot> spots(const Test& is_of_threads, const Test& counts) const;
  [[nodiscard]] Activity kind_of(const StackSample& sample) const { return profile_.stacks[sample.stack].kind; }
  [[nodiscard]] Whereabouts of_ranks(std::span<const StackOwner> ranks) const;
  [[nodiscard]] double host_share() const;

  const Profile& profile_;
  std::vector<StackSample> samples_;
};

/// `data.py:41`
std::string line_text(const CodePlace& place);
/// `load (data.py:12, 18 %, calling PIL's resize)`
std::string spot_text(const Spot& spot);
/// `Ranks 0, 2 and 3`, or `The process on GPU 1` where ranks are not known.
std::string ranks_text(std::span<const StackOwner> ranks, const std::function<std::string(int)>& label_of_gpu);

}  // namespace gpuyard
