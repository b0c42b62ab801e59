#include "formats/logs/track.h"

#include <algorithm>

#include "model/thinning.h"

namespace gpuyard {
namespace {

/// Enough to outvote a few gaps, and few enough to follow a log whose pace changes.
constexpr std::size_t kBatch = 32;

void merge_into(std::optional<Stat>& stat, const std::optional<Stat>& more) {
  if (stat && more) {
    stat->merge(*more);
  } else if (more) {
    stat = more;
  }
}

}  // namespace

void Track::add(WallTime time, std::optional<Duration> duration, const Sample& sample) {
  if (!waiting_.empty() && waiting_.back().time == time) {
    auto stat = waiting_stats_.end() - std::ssize(channels_);
    for (const Channel channel : channels_) merge_into(*stat++, sample[slot_of(channel)]);
    return;
  }
  waiting_.push_back({time, duration});
  for (const Channel channel : channels_) waiting_stats_.push_back(sample[slot_of(channel)]);
  if (waiting_.size() > kBatch) settle(kBatch);
}

void Track::finish() { settle(waiting_.size()); }

void Track::learn_usual_interval() {
  if (is_usual_given_ || waiting_.size() < (usual_ ? kBatch / 4 : 2)) return;
  std::array<Duration, kBatch> room{};
  const std::span steps{room.data(), waiting_.size() - 1};
  for (std::size_t at = 0; at < steps.size(); ++at) steps[at] = waiting_[at + 1].time - waiting_[at].time;
  const auto middle = steps.begin() + (std::ssize(steps) - 1) / 2;
  std::ranges::nth_element(steps, middle);
  usual_ = *middle;
}

void Track::settle(std::size_t count) {
  learn_usual_interval();
  const Duration usual = usual_.value_or(1s);
  for (std::size_t at = 0; at < count; ++at) {
    const WallTime time = waiting_[at].time;
    const Duration to_next = at + 1 < waiting_.size() ? waiting_[at + 1].time - time : usual;
    // Times in whole seconds skip one now and then, which is no gap.
    const Duration length = waiting_[at].duration.value_or(2 * to_next <= 5 * usual ? to_next : usual);
    const auto stats = std::span{waiting_stats_}.subspan(at * channels_.size(), channels_.size());
    for (std::optional<Stat>& stat : stats) {
      if (stat) stat->seconds = to_seconds(length);
    }
    append({time, time + length}, stats);
    while (spans_.size() > kMostRows) coarsen(std::max<Duration>(2 * step_, 15625us));
  }
  waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<std::ptrdiff_t>(count));
  waiting_stats_.erase(waiting_stats_.begin(),
                       waiting_stats_.begin() + static_cast<std::ptrdiff_t>(count * channels_.size()));
}

void Track::append(Span span, std::span<const std::optional<Stat>> stats) {
  const auto slot = [&](const Span& of) { return of.start.time_since_epoch() / step_; };
  if (spans_.empty() || step_ == 0s || slot(span) != slot(spans_.back())) {
    spans_.push_back(span);
    stats_.insert(stats_.end(), stats.begin(), stats.end());
    return;
  }
  spans_.back().end = span.end;
  auto stat = stats_.end() - std::ssize(stats);
  for (const std::optional<Stat>& more : stats) merge_into(*stat++, more);
}

void Track::coarsen(Duration step) {
  if (step <= step_) return;
  step_ = step;
  const std::vector<Span> spans = std::exchange(spans_, {});
  const std::vector<std::optional<Stat>> stats = std::exchange(stats_, {});
  stats_.reserve((kMostRows + 1) * channels_.size());
  for (std::size_t row = 0; row < spans.size(); ++row)
    append(spans[row], std::span{stats}.subspan(row * channels_.size(), channels_.size()));
}

}  // namespace gpuyard
