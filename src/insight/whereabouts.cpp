#include "insight/whereabouts.h"

#include <algorithm>
#include <set>

#include <filesystem>
#include "base/text.h"
#include "insight/doings.h"

namespace gpuyard {
namespace {

constexpr std::string_view kTopLevel = "<module>";

/// A function that only wraps a wait for the GPU says less than the line that called it.
Stack without_sync_wrappers(const Profile& profile, Stack stack) {
  const auto is_own = [&](std::uint32_t frame) { return profile.frames[frame].is_own(); };
  while (stack.kind == Activity::kTransfer && std::ranges::count_if(stack.frames, is_own) > 1) {
    const auto innermost = std::find_if(stack.frames.rbegin(), stack.frames.rend(), is_own);
    const std::string& name = profile.frames[*innermost].function;
    if (name != "item" && name != "cpu" && name != "sync" && !name.ends_with("synchronize")) break;
    stack.frames.erase(innermost.base() - 1, stack.frames.end());
  }
  return stack;
}

/// Neither a private name, nor a decorator's frame that stands before the function that it wraps.
bool is_worth_naming(const Frame& frame) {
  const std::string& name = frame.function;
  return !frame.file.starts_with('<') && !name.starts_with('_') && !name.starts_with('<') && name != "wrapper" &&
         name != "inner" && name != "decorate_context";
}

/// `PIL's resize`, and for the standard library `queue's get`.
std::string call_text(const Frame& frame) {
  if (frame.file.empty()) return frame.function;
  std::filesystem::path file{frame.file};
  if (file.stem() == "__init__" || file.stem() == "_base") file = file.parent_path();
  return fmt::format("{}'s {}", frame.library == "python" ? file.stem().string() : frame.library, frame.function);
}

/// What the user's innermost function called. Where that runs a whole program, as a trainer or an installed project
/// does, it says little, so the innermost call in a package is named too.
std::string called_text(const Profile& profile, const Stack& stack) {
  std::vector<const Frame*> called;
  for (const std::uint32_t index : stack.frames) {
    if (profile.frames[index].is_own()) called.clear();
    if (!profile.frames[index].is_own()) called.push_back(&profile.frames[index]);
  }
  if (called.empty() || called.front()->function.starts_with("__") || stack.kind == Activity::kImport) return "";
  std::erase_if(called, [](const Frame* frame) { return !is_worth_naming(*frame); });
  if (called.empty() || (stack.kind == Activity::kModel && called.front()->function == "forward")) return "";
  std::string text = call_text(*called.front());
  std::erase_if(called, [](const Frame* frame) { return frame->file.empty() || frame->library == "python"; });
  const bool is_script_alone = profile.own_place(stack).value_or(Frame{}).function == kTopLevel;
  if (stack.kind == Activity::kOwnCode && called.size() >= (is_script_alone ? 2 : 3))
    text += ", and there " + call_text(*called.back());
  return text;
}

template <class Key>
std::pair<Key, double> largest(const std::map<Key, double>& seconds) {
  return *std::ranges::max_element(seconds, {}, [](const auto& entry) { return entry.second; });
}

}  // namespace

std::vector<Spot> Whereabouts::spots(const Test& is_of_threads, const Test& counts) const {
  constexpr double kLeastShare = 0.02;
  struct Sum {
    double seconds = 0;
    std::map<int, double> lines;
    std::map<std::string, double> calls;
  };
  std::map<std::uint32_t, double> by_stack;
  double whole = 0;
  for (const StackSample& sample : samples_) {
    if (!is_of_threads(sample)) continue;
    whole += sample.seconds;
    if (counts(sample)) by_stack[sample.stack] += sample.seconds;
  }
  std::map<Frame, Sum> sums;
  for (const auto& [index, seconds] : by_stack) {
    const Stack stack = without_sync_wrappers(profile_, profile_.stacks[index]);
    const std::optional<Frame> place = profile_.own_place(stack);
    if (!place) continue;
    // A script's top level is not one piece of work, as a function is.
    Sum& sum = sums[{place->file, place->function, place->function == kTopLevel ? place->line : 0}];
    sum.seconds += seconds;
    sum.lines[place->line] += seconds;
    sum.calls[called_text(profile_, stack)] += seconds;
  }
  std::vector<Spot> found;
  for (const auto& [function, sum] : sums) {
    if (sum.seconds <= kLeastShare * whole) continue;
    const auto [line, at_line] = largest(sum.lines);
    const auto [call, in_call] = largest(sum.calls);
    found.push_back({{function.file, line, function.function, rounded(sum.seconds / whole, 3)},
                     at_line >= 0.75 * sum.seconds,
                     2 * in_call > sum.seconds ? call : ""});
  }
  std::ranges::stable_sort(found, std::greater{}, [](const Spot& spot) { return spot.place.share; });
  return found;
}

std::vector<Spot> Whereabouts::of_main_threads(std::span<const Activity> kinds) const {
  return spots(
      [](const StackSample& sample) { return !sample.of.worker; },
      [&](const StackSample& sample) { return kinds.empty() || std::ranges::count(kinds, kind_of(sample)) > 0; });
}

std::vector<Spot> Whereabouts::of_workers(std::span<const Activity> kinds) const {
  return spots(
      [](const StackSample& sample) { return sample.of.worker; },
      [&](const StackSample& sample) { return kinds.empty() || std::ranges::count(kinds, kind_of(sample)) > 0; });
}

std::vector<std::pair<Activity, double>> Whereabouts::kinds() const {
  std::map<Activity, double> seconds;
  double whole = 0;
  for (const StackSample& sample : samples_) {
    if (sample.of.worker || sample.seconds <= 0) continue;
    seconds[kind_of(sample)] += sample.seconds;
    whole += sample.seconds;
  }
  std::vector<std::pair<Activity, double>> shares{seconds.begin(), seconds.end()};
  for (auto& [kind, share] : shares) share /= whole;
  std::ranges::stable_sort(shares, std::greater{}, &std::pair<Activity, double>::second);
  return shares;
}

std::optional<Activity> Whereabouts::commonest_kind() const {
  const auto shares = kinds();
  return shares.empty() ? std::nullopt : std::optional{shares.front().first};
}

Whereabouts Whereabouts::of_ranks(std::span<const StackOwner> ranks) const {
  std::vector<StackSample> samples;
  std::ranges::copy_if(samples_, std::back_inserter(samples),
                       [&](const StackSample& sample) { return std::ranges::count(ranks, sample.of) > 0; });
  return {profile_, std::move(samples)};
}

double Whereabouts::host_share() const {
  double sum = 0;
  for (const auto& [kind, share] : kinds()) sum += is_in_step(kind) || kind == Activity::kOther ? 0 : share;
  return sum;
}

std::vector<RankGroup> Whereabouts::group_ranks() const {
  constexpr double kLeadInHostWork = 0.25;
  std::set<StackOwner> owners;
  for (const StackSample& sample : samples_) {
    if (!sample.of.worker && sample.seconds > 0 && (sample.of.rank || sample.of.gpu)) owners.insert(sample.of);
  }
  // A rank is seen without a GPU until it has opened one.
  std::map<std::pair<std::optional<int>, std::optional<int>>, std::vector<StackOwner>> ranks;
  for (const StackOwner& owner : owners) ranks[{owner.rank, owner.rank ? std::nullopt : owner.gpu}].push_back(owner);
  if (ranks.size() < 2) return {};
  double least_host_share = 1;
  for (const auto& [key, same] : ranks) least_host_share = std::min(least_host_share, of_ranks(same).host_share());

  std::map<std::tuple<bool, Activity, std::string>, std::vector<StackOwner>> alike;
  for (const auto& [key, same] : ranks) {
    const Whereabouts own = of_ranks(same);
    // A slow rank still spends much of its time in the step, where the others are too.
    const bool lags = own.host_share() >= least_host_share + kLeadInHostWork;
    const auto shares = own.kinds();
    const Activity kind =
        std::ranges::find_if(shares, [&](const auto& one) { return !lags || !is_in_step(one.first); })->first;
    const std::vector<Spot> at = own.of_main_threads(std::array{kind});
    const std::string line = at.empty() ? "" : fmt::format("{}:{}", at.front().place.file, at.front().place.line);
    std::ranges::copy(same, std::back_inserter(alike[{lags, kind, line}]));
  }
  std::vector<RankGroup> groups;
  for (auto& [key, members] : alike) {
    const auto& [lags, kind, line] = key;
    std::vector<Spot> at = of_ranks(members).of_main_threads(std::array{kind});
    const auto repeats = std::ranges::unique(members, [](const StackOwner& one, const StackOwner& other) {
      return one.rank ? one.rank == other.rank : one.gpu == other.gpu;
    });
    members.erase(repeats.begin(), repeats.end());
    groups.push_back({std::move(members), kind, std::move(at), lags});
  }
  std::ranges::stable_sort(groups, {},
                           [](const RankGroup& group) { return std::pair{!group.is_elsewhere, group.ranks.size()}; });
  groups.front().is_elsewhere |= groups.size() > 1 && groups[0].ranks.size() < groups[1].ranks.size();
  return groups;
}

std::string line_text(const CodePlace& place) {
  return fmt::format("{}:{}", place.file.substr(place.file.rfind('/') + 1), place.line);
}

std::string spot_text(const Spot& spot) {
  const CodePlace& place = spot.place;
  const std::string share = share_text(place.share);
  const std::string calling = spot.calling.empty() ? "" : ", calling " + spot.calling;
  if (place.function == kTopLevel) return fmt::format("{} ({}{})", line_text(place), share, calling);
  return spot.is_one_line ? fmt::format("{} ({}, {}{})", place.function, line_text(place), share, calling)
                          : fmt::format("{} ({}, most at {}{})", place.function, share, line_text(place), calling);
}

std::string ranks_text(std::span<const StackOwner> ranks, const std::function<std::string(int)>& label_of_gpu) {
  const bool has_ranks = std::ranges::all_of(ranks, [](const StackOwner& one) { return one.rank.has_value(); });
  std::vector<std::string> labels;
  for (const StackOwner& one : ranks)
    labels.push_back(has_ranks ? std::to_string(*one.rank) : (one.gpu ? label_of_gpu(*one.gpu) : "?"));
  if (labels.size() == 1) return (has_ranks ? "Rank " : "The process on GPU ") + labels.front();
  return fmt::format("{} {} and {}", has_ranks ? "Ranks" : "The processes on GPUs",
                     join(std::span{labels}.first(labels.size() - 1), ", "), labels.back());
}

}  // namespace gpuyard
