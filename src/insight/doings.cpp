#include "insight/doings.h"

namespace gpuyard {
namespace {

std::optional<double> covering_mean(const Column& column, const Weights& when) {
  return column.covers(when) ? column.mean(when) : std::nullopt;
}

std::optional<ThreadStates> states_in(const ThreadColumns& threads, const Weights& when) {
  if (!threads.running.covers(when)) return std::nullopt;
  const ThreadStates states{threads.running.mean(when).value_or(0), threads.waiting.mean(when).value_or(0),
                            threads.blocked.mean(when).value_or(0), threads.asleep.mean(when).value_or(0)};
  return states.count() > 0 ? std::optional{states} : std::nullopt;
}

}  // namespace

Doings::Doings(const Examination& job, const Weights& when)
    : mains(states_in(job.readings.main_threads, when)),
      workers(states_in(job.readings.workers, when)),
      others_cores(covering_mean(job.readings.others_cores, when)),
      free_cores(covering_mean(job.readings.free_cores, when)),
      written_while_idle(covering_mean(job.readings.written_while_idle, when)) {
  if (!job.readings.activities.front().covers(when)) return;
  std::ranges::transform(job.readings.activities, activities.emplace().begin(),
                         [&](const Column& column) { return column.mean(when).value_or(0) / 100; });
}

std::optional<Activity> Doings::commonest() const {
  if (!activities) return std::nullopt;
  return Activity{static_cast<std::uint8_t>(std::ranges::max_element(*activities) - activities->begin())};
}

std::string share_text(double share) { return fmt::format("{:.0f} %", 100 * share); }

std::string_view doing_text(Activity kind) {
  constexpr auto kByKind = std::to_array<std::string_view>(
      {"in its own code", "in the model", "loading data", "waiting for data", "starting workers",
       "copying or waiting for the GPU", "in a collective", "saving", "compiling", "importing", "elsewhere"});
  static_assert(kByKind.size() == kActivityCount);
  return kByKind.at(raw(kind));
}

std::string activities_text(const Examination& job, const Weights& when) {
  constexpr double kShareWorthNaming = 0.2;
  Doings doings{job, when};
  if (!doings.activities) return "";
  doings.activities->at(raw(Activity::kOther)) = 0;
  std::string text;
  for (int named = 0; named < 2; ++named) {
    const Activity kind = doings.commonest().value_or(Activity::kOther);
    const double share = std::exchange(doings.activities->at(raw(kind)), 0);
    if (share < kShareWorthNaming) break;
    text += named == 0 ? fmt::format(" It was {} for {} of that time", doing_text(kind), share_text(share))
                       : fmt::format(", and {} for {}", doing_text(kind), share_text(share));
  }
  return text.empty() ? text : text + ".";
}

}  // namespace gpuyard
