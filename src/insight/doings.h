#pragma once

#include "insight/examination.h"

namespace gpuyard {

/// Of the main threads' time in collectives: from here on, some ranks are waiting for the others.
constexpr double kShareOfSomeRanks = 0.1;

/// Mean numbers of threads over a stretch.
struct ThreadStates {
  double running = 0;
  double waiting = 0;  // For a core.
  double blocked = 0;
  double asleep = 0;

  [[nodiscard]] double count() const { return running + waiting + blocked + asleep; }
  /// From 0 to 1.
  [[nodiscard]] double share(double ThreadStates::* state) const { return this->*state / count(); }
  [[nodiscard]] double busy_share() const { return (running + waiting) / count(); }
};

/// What a job's threads were seen to do in a stretch. Each part is absent unless it was read for enough of that time.
struct Doings {
  Doings(const Examination& job, const Weights& when);

  /// Of the main threads' time, from 0 to 1. Without stacks it is 0.
  [[nodiscard]] double share(Activity kind) const { return activities ? activities->at(raw(kind)) : 0; }
  /// The kind with the most time.
  [[nodiscard]] std::optional<Activity> commonest() const;

  std::optional<ThreadStates> mains;
  std::optional<ThreadStates> workers;
  std::optional<std::array<double, kActivityCount>> activities;
  std::optional<double> others_cores;
  std::optional<double> free_cores;
  std::optional<double> written_while_idle;
};

/// `64 %`
std::string share_text(double share);
/// What follows "its main thread was": `waiting for its loader`
std::string_view doing_text(Activity kind);
/// A sentence on the main threads' commonest kinds, with a space before it. Empty without stacks.
std::string activities_text(const Examination& job, const Weights& when);

}  // namespace gpuyard
