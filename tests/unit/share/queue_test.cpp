#include "share/queue_plan.h"

#include <gmock/gmock.h>

#include <random>

#include "gpu_examples.h"

namespace gpuyard {
namespace {

/// A machine that does what the plan says, with a ledger that knows nothing of how placement works.
class Lab {
 public:
  struct Held {
    int request = 0;
    Uid user{};
    std::size_t gpu = 0;
    std::optional<Bytes> fraction;
    std::optional<WallTime> until;
  };

  explicit Lab(std::vector<Bytes> sizes) : cards(std::move(sizes)) {}

  int ask(Uid user, std::size_t count, std::optional<Bytes> fraction = std::nullopt,
          std::optional<Duration> time = std::nullopt) {
    queue.arrange(survey(), now);
    queue.join({.process = {Pid{++last_request}},
                .asker = {.uid = user, .quota = quotas[user]},
                .demand = {{}, count, fraction},
                .since = now,
                .time = time});
    return last_request;
  }

  void end(int request) {
    std::erase_if(ledger, [&](const Held& held) { return held.request == request; });
  }

  /// Gives the requests that got their GPUs.
  std::vector<int> serve() {
    std::vector<GpuStatus> gpus = survey();
    queue.arrange(gpus, now);
    const std::vector<Waiter> waiters = queue.waiters();
    const Plan planned = plan(queue.waiters(), gpus, {now});
    for (std::size_t place = 0; place < waiters.size(); ++place)
      queue.waiters()[place].held_up = planned.placements[place].obstacle == Obstacle::kQuota;
    std::vector<int> served;
    for (std::size_t place = 0; place < waiters.size(); ++place) {
      const Waiter& waiter = waiters[place];
      const Placement& placement = planned.placements[place];
      if (placement.obstacle == Obstacle::kNever) queue.leave(waiter.process, false);
      if (placement.obstacle != Obstacle::kNone) continue;
      EXPECT_EQ(std::set(placement.gpus.begin(), placement.gpus.end()).size(), waiter.demand.gpus);
      served.push_back(raw(waiter.process.pid));
      for (const std::size_t gpu : placement.gpus)
        ledger.push_back({served.back(), waiter.asker.uid, gpu, waiter.demand.fraction,
                          waiter.time ? std::optional{now + *waiter.time} : std::nullopt});
      went_ahead += placement.goes_ahead ? 1 : 0;
      queue.leave(waiter.process, true);
    }
    return served;
  }

  /// No card is over-booked, and nobody is over their quota.
  bool is_sound(const std::vector<Held>& holds) {
    std::map<std::size_t, Bytes> of_card;
    std::map<Uid, Bytes> memory;
    std::map<Uid, std::set<std::size_t>> cards_of;
    return std::ranges::all_of(holds, [&](const Held& held) {
      const Bytes amount = held.fraction.value_or(cards[held.gpu]);
      const Quota& quota = quotas[held.user];
      cards_of[held.user].insert(held.gpu);
      return (of_card[held.gpu] += amount) <= cards[held.gpu] &&
             (memory[held.user] += amount) <= quota.max_gpu_memory.value_or(1000_GiB) &&
             cards_of[held.user].size() <= quota.max_gpus.value_or(99);
    });
  }

  /// By trying every set of cards.
  bool could_serve(const Waiter& waiter, WallTime after = WallTime::min()) {
    std::vector<Held> staying = ledger;
    std::erase_if(staying, [&](const Held& held) { return held.until && *held.until <= after; });
    for (unsigned set = 0; set < 1U << cards.size(); ++set) {
      std::vector<Held> holds = staying;
      for (std::size_t gpu = 0; gpu < cards.size(); ++gpu) {
        if ((set >> gpu & 1U) != 0) holds.push_back({0, waiter.asker.uid, gpu, waiter.demand.fraction});
      }
      if (!std::ranges::all_of(std::span{holds}.subspan(staying.size()),
                               [&](const Held& held) { return cards[held.gpu] >= waiter.demand.min_memory; }))
        continue;
      if (holds.size() - staying.size() == waiter.demand.gpus && is_sound(holds)) return true;
    }
    return false;
  }

  /// When it could start if every job ran up to its time limit.
  WallTime start_by_ledger(const Waiter& waiter) {
    WallTime start = kNoEnd;
    for (const Held& held : ledger) {
      if (held.until && *held.until < start && could_serve(waiter, *held.until)) start = *held.until;
    }
    return start;
  }

  WallTime now = kMorning;
  int went_ahead = 0;
  std::vector<Bytes> cards;
  std::map<Uid, Quota> quotas;
  std::vector<Held> ledger;
  Queue queue;
  int last_request = 0;

  [[nodiscard]] std::vector<GpuStatus> survey() const {
    std::vector<GpuStatus> gpus;
    gpus.reserve(cards.size());
    for (const Bytes size : cards) {
      gpus.push_back(
          {.index = static_cast<int>(gpus.size()), .uuid = std::to_string(gpus.size()), .memory_limit = size});
    }
    for (const Held& held : ledger)
      gpus[held.gpu].bookings.push_back(
          {.job_id = std::to_string(held.request), .uid = held.user, .fraction = held.fraction, .until = held.until});
    return gpus;
  }
};

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Queue, KeepsFreedCardsForALargeRequest) {
  Lab lab{{16_GiB, 16_GiB}};
  const int running = lab.ask(kAda, 1);
  lab.serve();
  const int large = lab.ask(kBen, 2);
  lab.ask(kAda, 1, 1_GiB);
  EXPECT_THAT(lab.serve(), IsEmpty());
  lab.end(running);
  EXPECT_THAT(lab.serve(), ElementsAre(large));
}

TEST(Queue, PassesOverAUserAtTheirQuota) {
  Lab lab{{16_GiB, 16_GiB}};
  lab.quotas[kAda].max_gpus = 1;
  const int first = lab.ask(kAda, 1);
  lab.serve();
  const int second = lab.ask(kAda, 1);
  const int bens = lab.ask(kBen, 1);
  EXPECT_THAT(lab.serve(), ElementsAre(bens));
  lab.end(first);
  EXPECT_THAT(lab.serve(), ElementsAre(second));
}

TEST(Queue, LetsUsersTakeTurnsAndKeepsEachOnesOrder) {
  Lab lab{{16_GiB}};
  for (const Uid user : {kAda, kAda, kAda, kAda, kBen, kBen}) lab.ask(user, 1);
  std::vector<int> order;
  while (!lab.queue.waiters().empty()) lab.end(order.emplace_back(lab.serve().at(0)));
  EXPECT_THAT(order, ElementsAre(1, 5, 2, 6, 3, 4));
}

TEST(Queue, ServesWhoeverHoldsLeastAndCountsAFractionAsItsPart) {
  constexpr Uid kDee{1004};
  Lab lab{{16_GiB, 16_GiB, 16_GiB}};
  lab.ask(kAda, 1);
  const int ending = lab.ask(kDee, 1);
  lab.ask(kBen, 1, 4_GiB);
  lab.serve();
  lab.ask(kAda, 1);
  const int bens = lab.ask(kBen, 1);
  lab.end(ending);
  EXPECT_THAT(lab.serve(), ElementsAre(bens));
}

TEST(Queue, GivesATurnToAUserWhoAlwaysHoldsMost) {
  Lab lab{{16_GiB, 16_GiB}};
  lab.ask(kAda, 1);
  int running = lab.ask(kBen, 1);
  lab.serve();
  const int adas = lab.ask(kAda, 1);
  const int adas_next = lab.ask(kAda, 1);
  std::map<int, Duration> started;
  for (int job = 0; job < 10; ++job) lab.ask(kBen, 1);
  while (!started.contains(adas_next)) {
    lab.now += 1h;
    lab.end(running);
    running = lab.serve().at(0);
    started[running] = lab.now - kMorning;
  }
  EXPECT_EQ(started[adas], kLongestWithoutATurn);
  EXPECT_EQ(started[adas_next], 2 * kLongestWithoutATurn);
}

/// Four users on one machine at random. Two have quotas, and one never lets go of a small card.
class RandomLab {
 public:
  static constexpr Duration kStep = 20min;
  static constexpr int kLongestLimit = 8;  // In steps.
  static constexpr std::size_t kLongestLine = 6;

  explicit RandomLab(unsigned seed) : random_(seed), lab_(std::vector<Bytes>(1 + below(4))) {
    for (Bytes& card : lab_.cards) card = below(2) == 0 ? 16_GiB : 40_GiB;
    lab_.quotas[Uid{0}].max_gpus = 1 + below(2);
    lab_.quotas[Uid{1}].max_gpu_memory = Bytes{(8 + below(50)) << 30U};
    // It is too small for any request, so all that it does is to put its holder behind the others.
    lab_.cards.push_back(512_MiB);
    lab_.ledger.push_back({0, Uid{3}, lab_.cards.size() - 1});
  }

  void step() {
    lab_.now += kStep;
    if (lab_.queue.waiters().size() < kLongestLine) ask();
    for (auto [due, last] = ending_at_.equal_range(lab_.now); due != last; ++due) lab_.end(due->second);
    lab_.queue.arrange(lab_.survey(), lab_.now);
    if (lab_.queue.waiters().empty()) return;
    const Waiter first = lab_.queue.waiters().front();
    const bool possible = lab_.could_serve(first);
    const WallTime promised = lab_.start_by_ledger(first);
    const std::vector<int> served = lab_.serve();
    for (const int request : served) ending_at_.emplace(lab_.now + lengths_[request], request);

    ASSERT_TRUE(lab_.is_sound(lab_.ledger));
    ASSERT_EQ(std::ranges::count(served, raw(first.process.pid)) == 1, possible);
    if (!possible && raw(first.asker.uid) >= 2) {
      ASSERT_LE(lab_.start_by_ledger(first), promised) << "a job that went ahead has delayed the first";
    }
    check_order_and_waits();
  }

  [[nodiscard]] int went_ahead() const { return lab_.went_ahead; }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }

  void ask() {
    const auto fraction = below(2) == 0 ? std::optional{Bytes{(1 + below(20)) << 30U}} : std::nullopt;
    const Uid user{static_cast<std::uint32_t>(below(4))};
    const std::size_t count = below(3) == 0 ? 1 + below(lab_.cards.size() - 1) : 1;
    const auto limit = static_cast<int>(1 + below(kLongestLimit));
    const auto time = below(4) == 0 ? std::nullopt : std::optional{limit * kStep};
    const int request = lab_.ask(user, count, fraction, time);
    lab_.queue.waiters().at(lab_.queue.place_of({Pid{request}}).value()).demand.min_memory = 1_GiB;
    lengths_[request] = static_cast<int>(1 + below(static_cast<std::size_t>(limit))) * kStep;
  }

  void check_order_and_waits() {
    std::map<Uid, int> last_of;
    for (const Waiter& waiter : lab_.queue.waiters()) {
      const int request = raw(waiter.process.pid);
      const int before = std::exchange(last_of[waiter.asker.uid], request);
      ASSERT_LT(before, request) << "a user's requests are out of order";
      if (before != 0 || raw(waiter.asker.uid) < 2) continue;
      // Once it is overdue, what runs must end, and each of the three other users can have been overdue for longer.
      const WallTime first_since = first_since_.try_emplace(request, lab_.now).first->second;
      ASSERT_LE(lab_.now - first_since, kLongestWithoutATurn + 4 * kLongestLimit * kStep) << "it starves";
    }
  }

  std::mt19937 random_;
  Lab lab_;
  std::map<int, Duration> lengths_;
  std::multimap<WallTime, int> ending_at_;
  std::map<int, WallTime> first_since_;  // When each request became its user's first.
};

TEST(Queue, NeverOverBooksNeverWithholdsNeverDelaysTheFirstAndStarvesNobody) {
  int went_ahead = 0;
  for (unsigned seed = 0; seed < 60; ++seed) {
    RandomLab lab{seed};
    for (int step = 0; step < 300; ++step) {
      lab.step();
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
    }
    went_ahead += lab.went_ahead();
  }
  EXPECT_GT(went_ahead, 100);
}

}  // namespace
}  // namespace gpuyard
