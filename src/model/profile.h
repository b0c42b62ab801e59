#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "model/series.h"

namespace gpuyard {

/// What a Python thread is doing, in the words that people think in. Anybody who may see a job may see these.
enum class Activity : std::uint8_t {
  kOwnCode,
  kModel,       // A framework's forward pass, backward pass or optimizer.
  kLoader,      // It loads data itself.
  kLoaderWait,  // It waits for workers.
  kLoaderStart,
  kTransfer,  // A copy, or a wait for the GPU.
  kCollective,
  kCheckpoint,
  kCompile,
  kImport,
  kOther,
};

constexpr auto names(Activity /*unused*/) {
  using enum Activity;
  return std::to_array<Named<Activity>>({{kOwnCode, "own-code"},
                                         {kModel, "model"},
                                         {kLoader, "loader"},
                                         {kLoaderWait, "loader-wait"},
                                         {kLoaderStart, "loader-start"},
                                         {kTransfer, "transfer"},
                                         {kCollective, "collective"},
                                         {kCheckpoint, "checkpoint"},
                                         {kCompile, "compile"},
                                         {kImport, "import"},
                                         {kOther, "other"}});
}

constexpr std::size_t kActivityCount = names(Activity{}).size();

constexpr Channel channel_of(Activity activity) {
  return Channel{static_cast<std::uint8_t>(raw(Channel::kTimeInOwnCode) + raw(activity))};
}
static_assert(channel_of(Activity::kOther) == Channel::kTimeInOther);

/// Whether a thread that does this drives its GPU, or waits for that or for its peers.
constexpr bool is_in_step(Activity activity) {
  return activity == Activity::kModel || activity == Activity::kTransfer || activity == Activity::kCollective;
}

struct Frame {
  std::string file;  // Empty for a function that is not Python.
  std::string function;
  int line = 0;
  std::string library;  // Empty for the user's own code.

  [[nodiscard]] bool is_own() const { return library.empty() && !file.empty(); }
  auto operator<=>(const Frame&) const = default;
};

struct Stack {
  std::vector<std::uint32_t> frames;  // The outermost first. None if they could not be read, or were not kept.
  Activity kind = Activity::kOther;
  auto operator<=>(const Stack&) const = default;
};

/// Whose stack it is. A worker has the GPU and the rank of the process that it works for.
struct StackOwner {
  bool worker = false;
  std::optional<int> gpu;  // Its place in the job's list.
  std::optional<int> rank;
  std::optional<Pid> pid;  // Not stored.
  auto operator<=>(const StackOwner&) const = default;
};

struct StackSample {
  std::uint32_t stack = 0;
  StackOwner of;
  double seconds = 0;
};

struct ProfileSlice {
  WallTime from;
  WallTime to;
  std::vector<StackSample> samples;
};

/// Where a job's Python threads were, over time. It names files and functions, so it is for the owner and root alone.
struct Profile {
  std::vector<Frame> frames;
  std::vector<Stack> stacks;
  std::vector<ProfileSlice> slices;  // In order of time.

  [[nodiscard]] bool empty() const { return slices.empty(); }
  /// Whether every index points at something. Check this of a profile that was read.
  [[nodiscard]] bool is_consistent() const;
  /// The user's innermost function. A comprehension or a lambda goes by the function that it stands in.
  [[nodiscard]] std::optional<Frame> own_place(const Stack& stack) const;
};

/// Makes a profile that has each frame and each stack once.
class ProfileBuilder {
 public:
  void begin_slice(WallTime from, WallTime to);
  /// These two add to the last slice.
  void add(const std::vector<Frame>& frames, Activity kind, const StackOwner& of, double seconds);
  void add_all(const Profile& more);
  /// Adds its slices.
  void append(const Profile& more);

  [[nodiscard]] const Profile& profile() const { return profile_; }
  Profile take() { return std::exchange(*this, {}).profile_; }

 private:
  std::uint32_t place_of(const Frame& frame);
  std::uint32_t place_of(Stack stack);
  std::vector<std::uint32_t> take_stacks(const Profile& more);
  void add(const StackSample& sample);

  Profile profile_;
  std::map<Frame, std::uint32_t> frames_;
  std::map<Stack, std::uint32_t> stacks_;
  std::map<std::pair<std::uint32_t, StackOwner>, std::size_t> samples_;  // Of the last slice.
};

struct ProfileBounds {
  std::size_t slices = 240;
  std::size_t samples = 6000;
  std::size_t bytes = 200'000;  // Of frames and stacks, about as JSON has them.
};

/// Keeps every kind's total time. Neighbouring slices are merged. Of the rarest stacks only the user's innermost frame
/// is kept, and then only the kind.
Profile bounded(const Profile& profile, const ProfileBounds& bounds = {});
/// Without PIDs and libraries' lines, which would multiply what is stored.
Profile for_keeping(Profile profile);

// These names are stored too.
void describe(Json& json, Frame& frame);
void describe(Json& json, Stack& stack);
void describe(Json& json, StackSample& sample);
void describe(Json& json, ProfileSlice& slice);
void describe(Json& json, Profile& profile);

}  // namespace gpuyard
