// Keeps a profile small however long and varied its job is.

#include <algorithm>
#include <numeric>
#include <set>

#include "model/profile.h"

namespace gpuyard {
namespace {

/// What each stack is kept as, by its place. The stacks with the most time are kept whole.
std::vector<Stack> shortened_stacks(const Profile& profile, std::size_t most_bytes, std::size_t most_stacks) {
  std::vector<double> seconds(profile.stacks.size());
  for (const ProfileSlice& slice : profile.slices) {
    for (const StackSample& sample : slice.samples) seconds[sample.stack] += sample.seconds;
  }
  std::vector<std::size_t> order(seconds.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t stack) { return seconds[stack]; });

  std::vector<bool> has_frame(profile.frames.size());
  std::set<Stack> distinct;
  std::size_t bytes = 0;
  const auto try_to_keep = [&](const Stack& stack, std::size_t quarters) {
    constexpr std::size_t kBytesAround = 50;
    if (distinct.contains(stack)) return true;
    std::size_t more = kBytesAround + (4 * stack.frames.size());
    for (const std::uint32_t index : stack.frames) {
      const Frame& frame = profile.frames[index];
      if (!has_frame[index]) more += kBytesAround + frame.file.size() + frame.function.size() + frame.library.size();
    }
    if (4 * (bytes + more) > quarters * most_bytes || 4 * distinct.size() >= quarters * most_stacks) return false;
    bytes += more;
    for (const std::uint32_t index : stack.frames) has_frame[index] = true;
    distinct.insert(stack);
    return true;
  };

  std::vector<Stack> kept = profile.stacks;
  for (const std::size_t place : order) {
    Stack& stack = kept[place];
    // The last quarter of the room is for the shortened ones.
    if (try_to_keep(stack, 3)) continue;
    std::erase_if(stack.frames, [&](std::uint32_t frame) { return !profile.frames[frame].is_own(); });
    if (!stack.frames.empty()) stack.frames = {stack.frames.back()};
    if (!try_to_keep(stack, 4)) stack.frames.clear();
  }
  return kept;
}

/// Merges the slices whose middles fall into the same `step`, counted from the epoch so that later merges agree.
std::vector<ProfileSlice> merged_slices(const std::vector<ProfileSlice>& slices, Duration step) {
  std::vector<ProfileSlice> merged;
  std::map<std::pair<std::uint32_t, StackOwner>, std::size_t> places;
  std::int64_t last_slot = 0;
  for (const ProfileSlice& slice : slices) {
    const std::int64_t slot = (slice.from + (slice.to - slice.from) / 2).time_since_epoch() / step;
    if (std::exchange(last_slot, slot) != slot || merged.empty()) {
      merged.push_back({slice.from});
      places.clear();
    }
    merged.back().to = slice.to;
    std::vector<StackSample>& samples = merged.back().samples;
    for (const StackSample& sample : slice.samples) {
      const auto [known, is_new] = places.try_emplace({sample.stack, sample.of}, samples.size());
      if (is_new) samples.push_back({sample.stack, sample.of});
      samples[known->second].seconds += sample.seconds;
    }
  }
  return merged;
}

std::size_t samples_in(const std::vector<ProfileSlice>& slices) {
  std::size_t count = 0;
  for (const ProfileSlice& slice : slices) count += slice.samples.size();
  return count;
}

/// The profile with these stacks in place of its own, and without the frames that none of them has.
Profile with_stacks(const Profile& profile, std::vector<Stack> stacks) {
  Profile result{.stacks = std::move(stacks), .slices = profile.slices};
  std::map<std::uint32_t, std::uint32_t> places;
  for (Stack& stack : result.stacks) {
    for (std::uint32_t& frame : stack.frames) {
      const auto [known, is_new] = places.try_emplace(frame, static_cast<std::uint32_t>(places.size()));
      if (is_new) result.frames.push_back(profile.frames[frame]);
      frame = known->second;
    }
  }
  ProfileBuilder distinct;
  distinct.append(result);
  return distinct.take();
}

}  // namespace

Profile bounded(const Profile& profile, const ProfileBounds& bounds) {
  // Time is given up first, down to a few slices, and stacks only after that.
  const std::size_t fewest_slices = std::min<std::size_t>(bounds.slices, 24);
  constexpr std::size_t kFewestStacks = 8;
  for (std::size_t most_stacks = bounds.samples / 3;; most_stacks /= 2) {
    Profile result = with_stacks(profile, shortened_stacks(profile, bounds.bytes, most_stacks));
    const auto is_too_fine = [&] {
      return result.slices.size() > (samples_in(result.slices) > bounds.samples ? fewest_slices : bounds.slices);
    };
    for (Duration step = 2s; is_too_fine() && step < std::chrono::years{100}; step *= 2)
      result.slices = merged_slices(result.slices, step);
    if (samples_in(result.slices) <= bounds.samples || most_stacks <= kFewestStacks) return result;
  }
}

}  // namespace gpuyard
