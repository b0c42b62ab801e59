#include "jobs/slurm_ending.h"

#include "base/text.h"

namespace gpuyard {
namespace {

constexpr std::string_view kUnseenEnd = "the rest of the job was not measured";

bool is_unseen_end(const Event& event) { return event.kind == kNotMeasuredEvent && event.text.starts_with(kUnseenEnd); }

}  // namespace

Ending slurm_ending(std::string_view exit_code) {
  constexpr int kOutOfMemory = 125;
  constexpr int kHighestSignal = 64;
  const auto parts = split(exit_code, ':');
  if (parts.size() != 2) return {};
  const auto code = to_number<std::uint8_t>(parts[0]);
  const auto signal = to_number<std::uint8_t>(parts[1]);
  if (!code || !signal) return {};
  if (*signal == kOutOfMemory) return {.state = JobState::kOutOfMemory};
  if (*signal > 0 && *signal <= kHighestSignal) return {.signal = *signal};
  return *code > 0 ? Ending{.exit_code = *code} : Ending{};
}

void note_unseen_end(Job& job, std::string_view reason) {
  job.note(job.start + job.elapsed, kNotMeasuredEvent, fmt::format("{}: {}", kUnseenEnd, reason));
}

void forget_unseen_end(Job& job) { std::erase_if(job.events, is_unseen_end); }

bool learn_from_epilog(Job& job, const Ending& ending, WallTime time, bool was_away) {
  // The Epilog follows a job's end by a moment.
  constexpr Duration kUsualDelay = 2s;
  if (!job.end) return false;
  const WallTime last_sample = *job.end;
  const bool lasted = std::ranges::any_of(job.events, is_unseen_end) ? time > last_sample
                                                                     : was_away && time - last_sample > kUsualDelay;
  if (lasted) {
    forget_unseen_end(job);
    job.note(last_sample, kNotMeasuredEvent,
             fmt::format("the last {} of the job were not measured: the daemon was away",
                         duration_text(time - last_sample)));
    for (JobGpu& gpu : job.gpus) {
      if (!gpu.holds.empty() && gpu.holds.back().to == last_sample) gpu.holds.back().to = time;
    }
    job.end = time;
    job.elapsed = time - job.start;
  }
  if (ending.exit_code) job.ending.exit_code = ending.exit_code;
  if (ending.signal) job.ending.signal = ending.signal;
  if (ending.state) job.ending.state = ending.state;
  return lasted || ending.exit_code || ending.signal || ending.state;
}

bool mark_requeued(Job& job) {
  if (!job.end || job.ending.state || job.state() == JobState::kOutOfMemory) return false;
  job.ending.state = JobState::kRequeued;
  return true;
}

}  // namespace gpuyard
