#include "insight/places.h"

#include "base/text.h"
#include "insight/doings.h"
#include "insight/whereabouts.h"

namespace gpuyard {
namespace {

/// The samples of the slices that lie mostly in that stretch.
std::vector<StackSample> samples_within(const Profile& profile, const Readings& readings, const Weights& when) {
  std::vector<StackSample> samples;
  std::size_t first = 0;
  for (const ProfileSlice& slice : profile.slices) {
    while (first < readings.rows() && readings.end_of(first) <= slice.from) ++first;
    Duration inside{};
    for (std::size_t row = first; row < readings.rows() && readings.starts[row] < slice.to; ++row) {
      if (when[row] > 0)
        inside += std::min(slice.to, readings.end_of(row)) - std::max(slice.from, readings.starts[row]);
    }
    if (2 * inside >= slice.to - slice.from) samples.insert(samples.end(), slice.samples.begin(), slice.samples.end());
  }
  return samples;
}

/// `augment (data.py:41, 71 %) and load (data.py:12, 18 %, calling PIL's resize)`
std::string spots_text(std::span<const Spot> spots) {
  constexpr double kShareWorthASecondName = 0.1;
  std::string text = spot_text(spots.front());
  if (spots.size() > 1 && spots[1].place.share >= kShareWorthASecondName) text += " and " + spot_text(spots[1]);
  return text;
}

OwnersPart part_with(std::string_view evidence, std::span<const Spot> spots) {
  constexpr std::size_t kMostPlaces = 5;
  OwnersPart part{plain_text(evidence)};
  std::ranges::transform(spots.first(std::min(spots.size(), kMostPlaces)), std::back_inserter(part.where),
                         &Spot::place);
  return part;
}

/// A finding that is about several ranks says where each is.
std::optional<OwnersPart> places_of_ranks(const Examination& job, const Whereabouts& stacks) {
  const std::vector<RankGroup> groups = stacks.group_ranks();
  if (groups.empty()) return std::nullopt;
  const auto label_of_gpu = [&](int place) {
    return std::cmp_less(place, job.readings.gpus.size()) ? job.readings.gpus[static_cast<std::size_t>(place)].label
                                                          : "?";
  };
  std::vector<std::string> sentences;
  std::vector<Spot> named;
  for (const RankGroup& group : groups) {
    sentences.push_back(fmt::format("{} {}{}{}{}.", ranks_text(group.ranks, label_of_gpu),
                                    group.ranks.size() == 1 ? "was " : "were ", group.is_elsewhere ? "elsewhere: " : "",
                                    doing_text(group.kind),
                                    group.spots.empty() ? "" : ", at " + spot_text(group.spots.front())));
    if (group.is_elsewhere || !groups.front().is_elsewhere)
      named.insert(named.end(), group.spots.begin(), group.spots.end());
  }
  std::ranges::stable_sort(named, std::greater{}, [](const Spot& spot) { return spot.place.share; });
  return part_with(join(sentences, " "), named);
}

OwnersPart places_in_stacks(const Examination& job, const Examination::Claim& claim) {
  const Profile& profile = job.parts.front().profile;
  const Weights& stretch = claim.when.empty() ? job.readings.seconds : claim.when;
  Weights when = stretch;
  // While the GPUs are fed, the loop waits for them, and its line then is no cause.
  if (!claim.focus.kinds.empty())
    when = job.shape.load.where(std::move(when), [&](double load) { return load < job.thresholds.high_load_percent; });
  const Whereabouts stacks{profile, samples_within(profile, job.readings, when)};
  const auto kAboutRanks = {"hung", "gpu-imbalance", "gpu-busy-waiting", "idle-tail"};
  if (std::ranges::count(kAboutRanks, claim.code) > 0) {
    if (auto of_ranks = places_of_ranks(job, stacks)) return std::move(*of_ranks);
  }
  // The shares are of the whole stretch all the same, as the rest of the finding's are.
  const Column& sampled = job.readings.activities.front();
  const auto of_stretch = [&](std::vector<Spot> spots) {
    const double part = total(sampled.known(when)) / total(sampled.known(stretch));
    for (Spot& spot : spots) spot.place.share = rounded(spot.place.share * (part > 0 ? part : 1), 3);
    return spots;
  };
  const std::vector<Spot> of_mains = of_stretch(stacks.of_main_threads(claim.focus.kinds));
  const bool is_start = claim.focus.kinds == std::vector{Activity::kLoaderStart};
  const bool mostly_waits = claim.focus.kinds.empty() && stacks.commonest_kind() == Activity::kLoaderWait;
  std::vector<Spot> of_workers =
      claim.focus.on_workers || mostly_waits
          ? of_stretch(stacks.of_workers(is_start ? claim.focus.kinds : std::vector<Activity>{}))
          : std::vector<Spot>{};
  // A spawned worker imports the script anew whatever that holds, so the line to change is the loop's.
  if (is_start) std::erase_if(of_workers, [](const Spot& spot) { return spot.place.function == "<module>"; });
  if (!of_workers.empty()) {
    const std::string waited =
        of_mains.empty() ? "" : fmt::format("The loop waited at {}. ", line_text(of_mains.front().place));
    return part_with(fmt::format("{}The workers were in {}.", waited, spots_text(of_workers)), of_workers);
  }
  if (of_mains.empty()) return {};
  return part_with(fmt::format("It was in {}.", spots_text(of_mains)), of_mains);
}

std::string mount_text(const Examination& job, const Examination::Claim& claim) {
  constexpr double kShareWorthAWord = 0.15;
  const std::vector<MountWait>& waits = job.parts.front().job.mount_waits;
  if (waits.empty()) return "";
  const Doings doings{job, claim.when.empty() ? job.readings.seconds : claim.when};
  const auto is_blocked = [](const std::optional<ThreadStates>& threads) {
    return threads && threads->share(&ThreadStates::blocked) >= kShareWorthAWord;
  };
  const MountWait& most = *std::ranges::max_element(waits, {}, &MountWait::samples);
  if (most.samples < MountWait::kFewestThatTell || !(is_blocked(doings.mains) || is_blocked(doings.workers))) return "";
  return plain_text(fmt::format("The file system that the job was most often blocked on is {} ({}).", most.mount.path,
                                most.mount.type));
}

}  // namespace

OwnersPart find_places(const Examination& job, const Examination::Claim& claim) {
  if (job.parts.size() != 1) return {};
  OwnersPart part = job.parts.front().profile.empty() ? OwnersPart{} : places_in_stacks(job, claim);
  if (const std::string mount = mount_text(job, claim); !mount.empty())
    part.evidence += (part.evidence.empty() ? "" : " ") + mount;
  return part;
}

}  // namespace gpuyard
