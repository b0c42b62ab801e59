#include "model/profile.h"

#include <algorithm>
#include <ranges>

namespace gpuyard {

bool Profile::is_consistent() const {
  const auto is_frame = [&](std::uint32_t frame) { return frame < frames.size(); };
  const auto is_sample = [&](const StackSample& sample) { return sample.stack < stacks.size() && sample.seconds >= 0; };
  return std::ranges::all_of(stacks, [&](const Stack& stack) { return std::ranges::all_of(stack.frames, is_frame); }) &&
         std::ranges::all_of(slices,
                             [&](const ProfileSlice& slice) { return std::ranges::all_of(slice.samples, is_sample); });
}

std::optional<Frame> Profile::own_place(const Stack& stack) const {
  std::optional<Frame> place;
  for (const std::uint32_t index : std::views::reverse(stack.frames)) {
    const Frame& frame = frames[index];
    if (!frame.is_own()) continue;
    if (!place) place = frame;
    if (frame.file != place->file) break;
    place->function = frame.function;
    if (!frame.function.starts_with('<') || frame.function == "<module>") break;
  }
  return place;
}

void ProfileBuilder::begin_slice(WallTime from, WallTime to) {
  profile_.slices.push_back({from, to});
  samples_.clear();
}

std::uint32_t ProfileBuilder::place_of(const Frame& frame) {
  const auto [known, is_new] = frames_.try_emplace(frame, static_cast<std::uint32_t>(frames_.size()));
  if (is_new) profile_.frames.push_back(frame);
  return known->second;
}

std::uint32_t ProfileBuilder::place_of(Stack stack) {
  const auto [known, is_new] = stacks_.try_emplace(std::move(stack), static_cast<std::uint32_t>(stacks_.size()));
  if (is_new) profile_.stacks.push_back(known->first);
  return known->second;
}

void ProfileBuilder::add(const StackSample& sample) {
  std::vector<StackSample>& samples = profile_.slices.back().samples;
  const auto [known, is_new] = samples_.try_emplace({sample.stack, sample.of}, samples.size());
  if (is_new) return samples.push_back(sample);
  samples[known->second].seconds += sample.seconds;
}

void ProfileBuilder::add(const std::vector<Frame>& frames, Activity kind, const StackOwner& of, double seconds) {
  Stack stack{.kind = kind};
  stack.frames.reserve(frames.size());
  for (const Frame& frame : frames) stack.frames.push_back(place_of(frame));
  add({place_of(std::move(stack)), of, seconds});
}

std::vector<std::uint32_t> ProfileBuilder::take_stacks(const Profile& more) {
  std::vector<std::uint32_t> frames;
  frames.reserve(more.frames.size());
  for (const Frame& frame : more.frames) frames.push_back(place_of(frame));
  std::vector<std::uint32_t> stacks;
  stacks.reserve(more.stacks.size());
  for (Stack stack : more.stacks) {
    for (std::uint32_t& frame : stack.frames) frame = frames[frame];
    stacks.push_back(place_of(std::move(stack)));
  }
  return stacks;
}

void ProfileBuilder::add_all(const Profile& more) {
  const std::vector<std::uint32_t> stacks = take_stacks(more);
  for (const ProfileSlice& slice : more.slices) {
    for (const StackSample& sample : slice.samples) add({stacks[sample.stack], sample.of, sample.seconds});
  }
}

void ProfileBuilder::append(const Profile& more) {
  const std::vector<std::uint32_t> stacks = take_stacks(more);
  for (const ProfileSlice& slice : more.slices) {
    begin_slice(slice.from, slice.to);
    for (const StackSample& sample : slice.samples) add({stacks[sample.stack], sample.of, sample.seconds});
  }
}

Profile for_keeping(Profile profile) {
  for (Frame& frame : profile.frames) frame.line = frame.is_own() ? frame.line : 0;
  for (ProfileSlice& slice : profile.slices) {
    for (StackSample& sample : slice.samples) sample.of.pid.reset();
  }
  return profile;
}

void describe(Json& json, Frame& frame) {
  json("file", frame.file);
  json("function", frame.function);
  json("line", frame.line);
  json("library", frame.library);
}

void describe(Json& json, Stack& stack) {
  json("frames", stack.frames);
  json("kind", stack.kind);
}

void describe(Json& json, StackSample& sample) {
  sample.seconds = rounded(sample.seconds, 3);
  json("stack", sample.stack);
  json("seconds", sample.seconds);
  json.unless_default("worker", sample.of.worker);
  json.if_set("gpu", sample.of.gpu);
  json.if_set("rank", sample.of.rank);
  json.if_set("pid", sample.of.pid);
}

void describe(Json& json, ProfileSlice& slice) {
  json("from", slice.from);
  json("to", slice.to);
  json("samples", slice.samples);
}

void describe(Json& json, Profile& profile) {
  json("frames", profile.frames);
  json("stacks", profile.stacks);
  json("slices", profile.slices);
}

}  // namespace gpuyard
