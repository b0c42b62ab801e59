#include "cli/top/poller.h"

#include <future>

namespace gpuyard::top {
namespace {

constexpr Duration kLateAfter = 2s;

Result<Picture> try_fetch(const Feed& feed, Past past) {
  try {
    return feed.fetch(past);
  } catch (const std::exception& error) {
    return Error{Fault::kUnavailable, error.what()};
  }
}

void deliver(Result<Picture> picture, Machine& machine, Duration longest_gap) {
  if (picture) return machine.take(std::move(*picture), longest_gap);
  machine.error = picture.error().message;
}

}  // namespace

struct Poller::Mailbox {
  std::promise<Result<Picture>> sent;
  std::future<Result<Picture>> received = sent.get_future();
};

Poller::Poller(std::vector<Feed> feeds, Duration interval, void (*on_arrival)())
    : interval_(interval), on_arrival_(on_arrival) {
  for (Feed& feed : feeds) {
    machines_.push_back({.name = feed.name});
    subscriptions_.emplace_back().feed = std::move(feed);
  }
}

Duration Poller::update(Instant now) {
  Duration pause = 1s;
  for (std::size_t at = 0; at < machines_.size(); ++at) {
    Subscription& subscription = subscriptions_[at];
    Machine& machine = machines_[at];
    collect(subscription, machine, now);
    if (!subscription.mailbox && now >= subscription.due) ask(subscription, now);
    if (!subscription.mailbox) pause = std::min(pause, subscription.due - now);
    const Duration age = now - subscription.arrived;
    const bool is_late = machine.picture && (machine.error || age > interval_ + kLateAfter);
    machine.overdue = is_late ? std::optional{age} : std::nullopt;
  }
  return pause;
}

void Poller::collect(Subscription& subscription, Machine& machine, Instant now) const {
  if (!subscription.mailbox || subscription.mailbox->received.wait_for(0s) != std::future_status::ready) return;
  deliver(std::exchange(subscription.mailbox, nullptr)->received.get(), machine, interval_ + kLateAfter);
  subscription.in_a_row = machine.error ? 0 : subscription.in_a_row + 1;
  if (!machine.error) subscription.arrived = now;
  if (subscription.in_a_row == 1) subscription.due = now;
}

void Poller::ask(Subscription& subscription, Instant now) const {
  // The past takes longer to fetch, so it comes with the second picture, straight after the first.
  const Past past = subscription.in_a_row == 1 ? Past::kWanted : Past::kLeftOut;
  subscription.due = now + interval_;
  subscription.mailbox = std::make_shared<Mailbox>();
  subscription.worker.post([feed = subscription.feed, mailbox = subscription.mailbox, past, tell = on_arrival_] {
    mailbox->sent.set_value(try_fetch(feed, past));
    tell();
  });
}

std::vector<Machine> fetch_all(std::span<const Feed> feeds, Past past) {
  std::vector<std::future<Result<Picture>>> coming;
  for (const Feed& feed : feeds) coming.push_back(std::async(std::launch::async, try_fetch, feed, past));
  std::vector<Machine> machines;
  for (std::size_t at = 0; at < feeds.size(); ++at)
    deliver(coming[at].get(), machines.emplace_back(Machine{.name = feeds[at].name}), {});
  return machines;
}

}  // namespace gpuyard::top
