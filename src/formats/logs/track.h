#pragma once

#include "formats/logs/values.h"

namespace gpuyard {

/// One GPU's samples, in memory that does not grow with their number. Beyond kMostRows they are merged into slots
/// that count from the epoch and double in length, so the tracks of a log agree whatever the order of its rows.
class Track {
 public:
  struct Span {
    WallTime start;
    WallTime end;
  };

  /// `interval` is the usual time between samples, if the user has said.
  Track(std::vector<Channel> channels, std::optional<Duration> interval)
      : channels_(std::move(channels)), usual_(interval), is_usual_given_(interval.has_value()) {}

  /// Times must not fall; samples of one time are averaged. Without a `duration`, a sample lasts until the next,
  /// or for the usual time where that is far off.
  void add(WallTime time, std::optional<Duration> duration, const Sample& sample);
  void finish();
  /// To slots of at least this length.
  void coarsen(Duration step);

  /// Zero while no samples have been merged.
  [[nodiscard]] Duration step() const { return step_; }
  [[nodiscard]] std::span<const Span> spans() const { return spans_; }
  [[nodiscard]] std::span<const Channel> channels() const { return channels_; }
  /// In the order of `channels()`.
  [[nodiscard]] std::span<const std::optional<Stat>> stats(std::size_t row) const {
    return std::span{stats_}.subspan(row * channels_.size(), channels_.size());
  }

 private:
  struct Waiting {
    WallTime time;
    std::optional<Duration> duration;
  };

  void learn_usual_interval();
  void settle(std::size_t count);
  void append(Span span, std::span<const std::optional<Stat>> stats);

  std::vector<Channel> channels_;
  std::optional<Duration> usual_;
  bool is_usual_given_;
  std::vector<Waiting> waiting_;  // For the times that follow them.
  std::vector<std::optional<Stat>> waiting_stats_;
  Duration step_{};
  std::vector<Span> spans_;
  std::vector<std::optional<Stat>> stats_;
};

}  // namespace gpuyard
