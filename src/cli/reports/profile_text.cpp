#include "cli/reports/profile_text.h"

#include "base/text.h"
#include "insight/doings.h"
#include "insight/whereabouts.h"
#include "model/gpu.h"

namespace gpuyard {
namespace {

constexpr std::size_t kMostSpotsListed = 6;

std::string share_line(double share, std::string_view text) {
  return fmt::format("  {:>5}  {}\n", share_text(share), printable(text));
}

std::string spot_lines(std::string_view heading, std::span<const Spot> spots) {
  if (spots.empty()) return "";
  std::string text = fmt::format("\n{}\n", heading);
  for (const auto& [place, is_one_line, calling] : spots.first(std::min(spots.size(), kMostSpotsListed)))
    text += share_line(place.share, fmt::format("{}  {}:{}{}", place.function, place.file, place.line,
                                                calling.empty() ? "" : ", calling " + calling));
  return text;
}

std::string rank_lines(const Whereabouts& stacks, const JobReport& job) {
  const auto label_of_gpu = [&](int place) {
    const auto at = static_cast<std::size_t>(place);
    return at < job.gpus.size() ? gpu_label(job.gpus[at].index, job.gpus[at].mig_slot) : "?";
  };
  std::string text;
  for (const RankGroup& group : stacks.group_ranks()) {
    text += fmt::format("  {}\n",
                        printable(fmt::format("{}{}: {}{}", ranks_text(group.ranks, label_of_gpu),
                                              group.is_elsewhere ? ", elsewhere" : "", doing_text(group.kind),
                                              group.spots.empty() ? "" : ", at " + spot_text(group.spots.front()))));
  }
  return text.empty() ? text : "\nRanks\n" + text;
}

/// As a traceback has it, with the innermost frame last.
std::string commonest_stack(const Profile& profile, std::span<const StackSample> samples, bool of_workers) {
  constexpr std::size_t kMostFramesShown = 12;
  std::map<std::uint32_t, double> seconds;
  double whole = 0;
  for (const StackSample& sample : samples) {
    if (sample.of.worker != of_workers) continue;
    whole += sample.seconds;
    if (!profile.stacks[sample.stack].frames.empty()) seconds[sample.stack] += sample.seconds;
  }
  if (seconds.empty() || whole <= 0) return "";
  const auto& [index, most] = *std::ranges::max_element(seconds, {}, [](const auto& entry) { return entry.second; });
  const std::vector<std::uint32_t>& frames = profile.stacks[index].frames;
  std::string text = fmt::format("\nThe most common stack of the {} ({})\n", of_workers ? "workers" : "main threads",
                                 share_text(most / whole));
  bool is_leaving_out = false;
  for (std::size_t depth = 0; depth < frames.size(); ++depth) {
    const Frame& frame = profile.frames[frames[depth]];
    const bool is_shown = frame.is_own() || frames.size() - depth <= kMostFramesShown;
    if (!std::exchange(is_leaving_out, !is_shown) && !is_shown) text += "  ...\n";
    if (!is_shown) continue;
    const std::string file = frame.is_own()
                                 ? frame.file
                                 : fmt::format("{}: {}", frame.library, frame.file.substr(frame.file.rfind('/') + 1));
    const std::string place =
        frame.file.empty() ? "(not Python)" : (frame.line > 0 ? fmt::format("{}:{}", file, frame.line) : file);
    text += fmt::format("  {}\n", printable(fmt::format("{}  {}", frame.function, place)));
  }
  return text;
}

}  // namespace

std::string profile_text(const Profile& profile, const JobReport& job) {
  std::vector<StackSample> samples;
  for (const ProfileSlice& slice : profile.slices)
    samples.insert(samples.end(), slice.samples.begin(), slice.samples.end());
  const Whereabouts stacks{profile, samples};
  std::string text = "\nThe main threads were\n";
  for (const auto& [kind, share] : stacks.kinds()) {
    if (constexpr double kLeastShown = 0.005; share >= kLeastShown) text += share_line(share, doing_text(kind));
  }
  return text + spot_lines("Where they were in your code", stacks.of_main_threads()) +
         spot_lines("Where the workers were in your code", stacks.of_workers()) + rank_lines(stacks, job) +
         commonest_stack(profile, samples, false) + commonest_stack(profile, samples, true);
}

}  // namespace gpuyard
