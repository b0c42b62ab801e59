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
  };

  explicit Lab(std::vector<Bytes> sizes) : cards(std::move(sizes)) {}

  int ask(Uid user, std::size_t count, std::optional<Bytes> fraction = std::nullopt) {
    queue.join({.process = {Pid{++last_request}},
                .asker = {.uid = user, .quota = quotas[user]},
                .demand = {{}, count, fraction}});
    return last_request;
  }

  void end(int request) {
    std::erase_if(ledger, [&](const Held& held) { return held.request == request; });
  }

  /// Gives the requests that got their GPUs.
  std::vector<int> serve() {
    std::vector<GpuStatus> gpus = survey();
    const std::vector<Waiter> waiters = queue.waiters();
    const Plan planned = plan(queue.waiters(), gpus, {});
    std::vector<int> served;
    for (std::size_t place = 0; place < waiters.size(); ++place) {
      const Waiter& waiter = waiters[place];
      const Placement& placement = planned.placements[place];
      if (placement.obstacle == Obstacle::kNever) queue.leave(waiter.process, false);
      if (placement.obstacle != Obstacle::kNone) continue;
      EXPECT_EQ(std::set(placement.gpus.begin(), placement.gpus.end()).size(), waiter.demand.gpus);
      served.push_back(raw(waiter.process.pid));
      for (const std::size_t gpu : placement.gpus)
        ledger.push_back({served.back(), waiter.asker.uid, gpu, waiter.demand.fraction});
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
  bool could_serve(const Waiter& waiter) {
    for (unsigned set = 0; set < 1U << cards.size(); ++set) {
      std::vector<Held> holds = ledger;
      for (std::size_t gpu = 0; gpu < cards.size(); ++gpu) {
        if ((set >> gpu & 1U) != 0) holds.push_back({0, waiter.asker.uid, gpu, waiter.demand.fraction});
      }
      if (holds.size() - ledger.size() == waiter.demand.gpus && is_sound(holds)) return true;
    }
    return false;
  }

  std::vector<Bytes> cards;
  std::map<Uid, Quota> quotas;
  std::vector<Held> ledger;
  Queue queue;
  int last_request = 0;

 private:
  [[nodiscard]] std::vector<GpuStatus> survey() const {
    std::vector<GpuStatus> gpus;
    gpus.reserve(cards.size());
    for (const Bytes size : cards) {
      gpus.push_back(
          {.index = static_cast<int>(gpus.size()), .uuid = std::to_string(gpus.size()), .memory_limit = size});
    }
    for (const Held& held : ledger)
      gpus[held.gpu].bookings.push_back(
          {.job_id = std::to_string(held.request), .uid = held.user, .fraction = held.fraction});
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

TEST(Queue, NeverOverBooksNeverWithholdsAndStarvesNobody) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random{seed};
    const auto below = [&](std::size_t bound) { return random() % bound; };
    Lab lab{std::vector<Bytes>(1 + below(4))};
    for (Bytes& card : lab.cards) card = below(2) == 0 ? 16_GiB : 40_GiB;
    lab.quotas[Uid{0}].max_gpus = 1 + below(2);
    lab.quotas[Uid{1}].max_gpu_memory = Bytes{(8 + below(50)) << 30U};

    constexpr int kLongestJob = 5;
    constexpr std::size_t kLongestLine = 6;
    std::map<int, int> asked_at;
    std::multimap<int, int> ending_at;
    for (int step = 0; step < 300; ++step) {
      if (lab.queue.waiters().size() < kLongestLine) {
        const auto fraction = below(2) == 0 ? std::optional{Bytes{(1 + below(20)) << 30U}} : std::nullopt;
        asked_at[lab.ask(Uid{static_cast<std::uint32_t>(below(4))}, below(3) == 0 ? 1 + below(4) : 1, fraction)] = step;
      }
      for (auto [due, last] = ending_at.equal_range(step); due != last; ++due) lab.end(due->second);
      const Waiter first = lab.queue.waiters().front();
      const bool possible = lab.could_serve(first);
      const std::vector<int> served = lab.serve();
      for (const int request : served) ending_at.emplace(step + 1 + below(kLongestJob), request);

      ASSERT_TRUE(lab.is_sound(lab.ledger)) << step;
      ASSERT_EQ(std::ranges::count(served, raw(first.process.pid)) == 1, possible) << step;
      for (const Waiter& waiter : lab.queue.waiters()) {
        // Each of four users can get ahead once in each round that the queue holds.
        const bool has_quota = raw(waiter.asker.uid) < 2;
        ASSERT_TRUE(has_quota ||
                    step - asked_at[raw(waiter.process.pid)] <= 4 * static_cast<int>(kLongestLine) * kLongestJob)
            << step;
      }
    }
  }
}

}  // namespace
}  // namespace gpuyard
