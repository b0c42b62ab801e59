#pragma once

#include <deque>

#include "base/worker.h"
#include "cli/top/feed.h"

namespace gpuyard::top {

/// Keeps machines up to date from their feeds, and never waits for one.
class Poller {
 public:
  /// `on_arrival` is called from other threads, even after the poller has gone.
  Poller(std::vector<Feed> feeds, Duration interval, void (*on_arrival)());

  /// Takes in what has arrived, and asks the feeds whose turn it is. Gives the time until it has more to do.
  Duration update(Instant now);
  [[nodiscard]] std::span<const Machine> machines() const { return machines_; }

 private:
  struct Mailbox;
  struct Subscription {
    Feed feed;
    Worker worker;
    std::shared_ptr<Mailbox> mailbox;  // While a picture is on its way.
    Instant due;
    Instant arrived;
    int in_a_row = 0;  // Pictures since the start or the last error.
  };

  void collect(Subscription& subscription, Machine& machine, Instant now) const;
  void ask(Subscription& subscription, Instant now) const;

  Duration interval_;
  void (*on_arrival_)();
  std::deque<Subscription> subscriptions_;
  std::vector<Machine> machines_;
};

/// Asks all feeds at once, and waits for each.
std::vector<Machine> fetch_all(std::span<const Feed> feeds, Past past);

}  // namespace gpuyard::top
