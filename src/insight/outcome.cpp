// How the job ended, and what went wrong with its GPUs.

#include "base/system.h"
#include "base/text.h"
#include "insight/allocation.h"
#include "insight/examination.h"
#include "insight/phrases.h"

namespace gpuyard {
namespace {

/// What likely ended a job, or would have.
struct Mishap {
  std::string evidence;
  std::string advice;
  GpuSet gpus;
};

/// Those that gave no reading in the last row in which the job had them.
std::optional<Mishap> lost_gpus(const Examination& job) {
  if (job.events_of(kGpuFaultEvent).empty()) return std::nullopt;
  GpuSet lost;
  for (const GpuReadings& gpu : job.readings.gpus) {
    if (gpu.fell_silent) lost.push_back(&gpu);
  }
  if (lost.empty()) return std::nullopt;
  return Mishap{fmt::format("{} stopped answering", job.named(lost)),
                "This is not your code. Send this report to the admin, who should look at `dmesg`. Run the job again "
                "from its last checkpoint, on another GPU.",
                lost};
}

/// Those from `since` on.
std::optional<Mishap> xids(const Examination& job, WallTime since) {
  // NVIDIA's own device plugin takes these for the program's fault, and the GPU for healthy.
  constexpr std::array kOfPrograms{13, 31, 43, 45, 68};
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> texts;
  bool of_hardware = false;
  for (const Event* event : job.events_of(kXidEvent)) {
    if (event->time < since || std::ranges::count(texts, plain_text(event->text)) > 0) continue;
    texts.push_back(plain_text(event->text));
    const auto code = to_number<int>(std::string_view{event->text}.substr(event->text.rfind(' ') + 1));
    of_hardware |= std::ranges::count(kOfPrograms, code) == 0;
  }
  if (texts.empty()) return std::nullopt;
  const std::size_t named = std::min(texts.size(), kMostNamed);
  return Mishap{join(std::span{texts}.first(named), "; ") + (texts.size() > named ? "; and more" : ""),
                of_hardware ? "That is likely a fault of the GPU or the driver. Send this report to the admin, who "
                              "should look at `dmesg`, and check the job's results."
                            : "That is usually a bad memory access in a kernel. To see where, run it with "
                              "`CUDA_LAUNCH_BLOCKING=1`, or under `compute-sanitizer COMMAND`."};
}

/// A program that dies of it has given its memory back by the last sample, so this looks at the last few that had any.
std::optional<Mishap> full_at_the_end(const Examination& job) {
  constexpr int kLastRows = 3;
  for (const GpuReadings& gpu : job.readings.gpus) {
    // Nothing but the admin's rule holds a program to its fraction.
    if (gpu.is_part) continue;
    int left = kLastRows;
    for (std::size_t row = job.readings.rows(); row-- > 0 && left > 0;) {
      const auto own = gpu.peak_memory[row];
      const auto limit = gpu.memory_limit[row];
      if (!own || !limit || *own == 0) continue;
      --left;
      const double others = gpu.intruders_memory[row].value_or(0);
      if (100 * (*own + others) < job.thresholds.full_gpu_memory_percent * *limit) continue;
      const std::string figure = fmt::format("{} was full at the end, with {} of {}", job.named({&gpu}),
                                             bytes_text(*own + others), bytes_text(*limit));
      if (others > *limit / 20) {
        return Mishap{fmt::format("{}, of which somebody else's process had {}", figure, bytes_text(others)),
                      "Run it again once that process has left the GPU: `gpuyard gpus` shows whose it is.",
                      {&gpu}};
      }
      return Mishap{figure, "Use a smaller batch with gradient accumulation, or mixed precision.", {&gpu}};
    }
  }
  return std::nullopt;
}

/// A lost GPU, or else the Xids from `since` on.
std::optional<Mishap> gpu_fault(const Examination& job, WallTime since) {
  auto lost = lost_gpus(job);
  auto xid = xids(job, since);
  if (lost && xid) lost->evidence += fmt::format(" ({})", xid->evidence);
  return lost ? lost : xid;
}

std::string advice_for_ending(const Examination& job) {
  if (job.state == JobState::kTimeout && job.setting != Setting::kSlurm)
    return "Save checkpoints to go on from, or ask for more time with `--time DURATION`.";
  if (job.state == JobState::kTimeout) {
    const Duration had = allocation_of(job.parts).time_limit.value_or(from_seconds(total(job.readings.seconds)));
    return fmt::format("Save checkpoints to go on from, or ask for more time, if the partition allows it: {}.",
                       job.slurm.time(std::max<Duration>(2 * had, 2min)));
  }
  if (job.state == JobState::kNodeFailure) return "Run it again, from its last checkpoint.";
  if (const Job& telling = telling_part(job.parts); telling.submitted && job.state == JobState::kFailed) {
    return telling.never_started() ? fmt::format("Fix that, and then `gpuyard rerun {}` submits it again.", telling.id)
                                   : fmt::format("The end of `gpuyard logs {}` should say why.", telling.id);
  }
  return job.state == JobState::kFailed ? "The end of its own output should say why." : "";
}

/// Returns whether it names a GPU's fault as the cause.
bool add_failure(Examination& job) {
  // Peers wait for this long before they give up on one that has died.
  constexpr Duration kLongestAftermath = 30min;
  Examination::Claim claim{"failed", job.state == JobState::kCancelled ? Rank::kNote : Rank::kCritical,
                           ending_text(telling_part(job.parts)) + ".", advice_for_ending(job)};
  std::optional<Mishap> fault;
  if (const auto stops = job.events_of(kStopEvent); job.state == JobState::kFailed && !stops.empty()) {
    claim.evidence += fmt::format(" gpuyard {}.", plain_text(stops.back()->text));
    claim.advice = "Keep the job within its booking and your quota, or ask for more.";
  } else if (job.state == JobState::kFailed) {
    fault = gpu_fault(job, job.readings.rows() == 0 ? WallTime{} : job.readings.starts.back() - kLongestAftermath);
    if (auto cause = fault ? fault : full_at_the_end(job)) {
      claim.evidence += fmt::format(" The likely cause: {}.", cause->evidence);
      claim.advice = std::move(cause->advice);
      claim.gpus = std::move(cause->gpus);
    }
  }
  job.add(std::move(claim));
  return fault.has_value();
}

}  // namespace

std::string ending_text(const Job& job) {
  if (job.never_started()) return "It never started: " + plain_text(job.ending.remark);
  switch (job.state()) {
    case JobState::kCancelled:
      if (job.ending.remark.starts_with("cancelled by")) return "It was " + job.ending.remark;
      return job.ending.signal ? "It was interrupted by " + signal_name(*job.ending.signal) : "It was cancelled";
    case JobState::kTimeout:
      return "It reached its time limit";
    case JobState::kOutOfMemory:
      return "It ran out of RAM";
    case JobState::kNodeFailure:
      return "Its machine went down";
    case JobState::kPreempted:
      return "It had to make way for another job";
    case JobState::kRequeued:
      return "It was put back into the queue";
    default:
      if (job.ending.signal) return "It was killed by " + signal_name(*job.ending.signal);
      return job.ending.exit_code ? fmt::format("It exited with status {}", *job.ending.exit_code) : "It failed";
  }
}

void check_outcome(Examination& job) {
  const Job& telling = telling_part(job.parts);
  if (const Ending& ending = telling.ending; job.running && (ending.signal || ending.exit_code.value_or(0) != 0)) {
    job.add({"failed", ending.state == JobState::kCancelled ? Rank::kNote : Rank::kCritical,
             ending_text(telling) + ", but a process that it started is still on a GPU.",
             "`gpuyard gpus --json` lists that process. End it to give the GPU back."});
  }
  // A script can go on after one of its processes was killed for RAM, so that alone proves no failure.
  const auto is_known_to_have_failed = [](const JobPart& part) {
    const Ending& ending = part.job.ending;
    return is_failure(part.job.state()) && (ending.state || ending.exit_code || ending.signal);
  };
  const bool has_named_fault =
      !job.running && std::ranges::any_of(job.parts, is_known_to_have_failed) && add_failure(job);
  const auto fault = has_named_fault ? std::nullopt : gpu_fault(job, WallTime{});
  if (!fault) return;
  // Only a GPU that was lost is named by its place.
  const Rank rank = fault->gpus.empty() ? Rank::kWarning : Rank::kCritical;
  job.add({"gpu-fault", rank, fault->evidence + ".", fault->advice, {}, fault->gpus});
}

}  // namespace gpuyard
