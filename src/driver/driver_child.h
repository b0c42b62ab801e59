#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "driver/gpu_watch.h"
#include "driver/reports.h"

namespace gpuyard {

/// One driver process, and what it has said. Times are on the clock of its GpuWatch, which reaps it.
class DriverChild {
 public:
  /// A failure to start it shows as a child that has ended, with a problem.
  DriverChild(const GpuWatch::Options& options, Duration now);

  /// Takes in what has arrived, without waiting, and hands over the Xids among it.
  std::vector<nvml::Xid> listen(Duration now);

  /// The process, once: whoever takes it ends and reaps it.
  std::optional<Pid> take_pid() { return std::exchange(pid_, std::nullopt); }

  [[nodiscard]] const UniqueFd& socket() const { return socket_; }
  [[nodiscard]] bool ended() const { return !socket_; }
  [[nodiscard]] bool outdated() const { return driver_.outdated; }
  [[nodiscard]] Duration age() const { return now_ - started_; }
  /// Every card has had a round, or there will be none.
  [[nodiscard]] bool complete() const;
  [[nodiscard]] bool settled() const { return complete() || age() >= settling_; }
  [[nodiscard]] bool starting() const;
  /// Two points for each card that is read in full, and one for each that is read with errors.
  [[nodiscard]] int score() const;
  /// A fresh library could do no better.
  [[nodiscard]] bool sound() const;
  [[nodiscard]] DriverView view() const;

 private:
  struct Card {
    GpuIdentity identity;
    std::optional<nvml::Round> round;
    Duration heard{};
  };

  void receive();
  void take(DriverReport report);
  void take(GpuIdentity identity);
  void take(nvml::Round round);
  void take(nvml::Xid xid) { xids_.push_back(std::move(xid)); }
  Card* find_card(int index);
  [[nodiscard]] bool overdue(const Card& card) const { return now_ - card.heard > longest_silence_; }

  Duration longest_silence_;
  Duration settling_;
  Duration started_;
  Duration now_;
  Duration listed_{};  // When the number of cards came.
  std::optional<Pid> pid_;
  UniqueFd socket_;
  std::string unread_;
  DriverReport driver_;
  std::vector<Card> cards_;
  std::vector<nvml::Xid> xids_;
};

}  // namespace gpuyard
