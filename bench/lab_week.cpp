// Plays a lab's generated weeks through the queue's own code, and prints GPU use and waiting times.
// docs/reference/booking.md explains the method.

#include <random>

#include "base/text.h"
#include "share/estimate.h"
#include "share/queue_plan.h"

namespace gpuyard {
namespace {

constexpr WallTime kMonday{1772409600s};
constexpr WallTime kWeeksEnd = kMonday + 7 * 24h;
constexpr unsigned kWeeks = 20;
constexpr int kUsers = 6;
constexpr Duration kBetweenPlans = 5min;

enum Kind { kTest, kNotebook, kTraining, kSweep, kLarge, kKinds };
constexpr std::array<std::string_view, kKinds> kKindNames{"short test", "notebook", "training", "sweep task",
                                                          "4-GPU job"};

struct Wish {
  Kind kind = kTest;
  Uid user{};
  WallTime asked;
  std::size_t gpus = 1;
  Duration work{};
  Duration idle{};  // After its work, until its owner lets go.
  std::optional<Duration> limit;
};

/// Uses the generator's raw numbers, since the standard's distributions differ between libraries.
class WeekMaker {
 public:
  explicit WeekMaker(unsigned seed) : random_(seed) {}

  std::vector<Wish> make(int groups) && {
    for (int day = 0; day < 5; ++day) {
      for (int group = 0; group < groups; ++group) add_day(day);
    }
    std::ranges::stable_sort(wishes_, {}, &Wish::asked);
    return std::move(wishes_);
  }

 private:
  int between(int least, int most) {
    return least + static_cast<int>(random_() % static_cast<unsigned>(most - least + 1));
  }
  bool chance(int percent) { return between(1, 100) <= percent; }

  Wish& add(Kind kind, int day, int least_minutes, int most_minutes) {
    Wish wish{.kind = kind, .user = Uid{static_cast<std::uint32_t>(between(1, kUsers))}};
    wish.asked = kMonday + day * 24h + between(9 * 60, 18 * 60) * 1min;
    wish.work = between(least_minutes, most_minutes) * 1min;
    if (kind != kNotebook && chance(60)) wish.limit = wish.work * between(120, 250) / 100;
    return wishes_.emplace_back(wish);
  }

  /// What one research group asks for on a working day.
  void add_day(int day) {
    for (int left = between(6, 14); left > 0; --left) add(kTest, day, 2, 20);
    for (int left = between(2, 5); left > 0; --left) add(kTraining, day, 60, 10 * 60).gpus = chance(25) ? 2 : 1;
    if (chance(80)) {
      Wish& notebook = add(kNotebook, day, 30, 180);
      if (chance(50)) notebook.idle = day == 4 ? 62h : 16h;
    }
    if (chance(50)) {
      const Wish task = add(kSweep, day, 15, 60);
      wishes_.insert(wishes_.end(), static_cast<std::size_t>(between(9, 39)), task);
    }
    if (chance(40)) add(kLarge, day, 3 * 60, 10 * 60).gpus = 4;
  }

  std::mt19937 random_;
  std::vector<Wish> wishes_;
};

struct Tally {
  double working_hours = 0;   // Of GPUs, within the week.
  double unbooked_hours = 0;  // While somebody waited.
  std::array<std::vector<Duration>, kKinds> waits;
};

/// Without `is_current`, the queue is 0.1.0's: sorted by rounds alone, and blind to time limits and to idleness.
class Machine {
 public:
  Machine(int gpus, std::vector<Wish> wishes, bool is_current, Tally& tally)
      : wishes_(std::move(wishes)), is_current_(is_current), tally_(tally) {
    for (int index = 0; index < gpus; ++index)
      gpus_.push_back({.index = index, .uuid = std::to_string(index), .age = 0s, .memory_limit = 80_GiB});
  }

  /// It goes on past the week's end until every job has run.
  void play() {
    const auto is_booked = [](const GpuStatus& gpu) { return !gpu.bookings.empty(); };
    while (asked_ < wishes_.size() || !queue_.waiters().empty() || std::ranges::any_of(gpus_, is_booked)) {
      const bool has_ended = end_jobs();
      const bool has_asked = ask();
      if (has_ended || has_asked || (now_ - kMonday) % kBetweenPlans == 0s) serve();
      if (now_ < kWeeksEnd) count_minute();
      now_ += 1min;
    }
  }

 private:
  [[nodiscard]] const Wish& wish_of(const Booking& booking) const { return wishes_[std::stoul(booking.job_id)]; }

  bool end_jobs() {
    std::size_t ended = 0;
    for (GpuStatus& gpu : gpus_) {
      ended += std::erase_if(
          gpu.bookings, [&](const Booking& one) { return one.since + wish_of(one).work + wish_of(one).idle <= now_; });
      for (Booking& one : gpu.bookings) {
        if (const Duration idle = now_ - one.since - wish_of(one).work; is_current_ && idle > 0s) one.idle = idle;
      }
    }
    return ended > 0;
  }

  void sort_queue() {
    if (is_current_) return queue_.arrange(gpus_, now_);
    std::ranges::sort(queue_.waiters(), {}, [](const Waiter& one) { return std::pair{one.round, one.process}; });
    for (Waiter& waiter : queue_.waiters()) waiter.rank = {.round = waiter.round};
  }

  bool ask() {
    const std::size_t before = asked_;
    for (; asked_ < wishes_.size() && wishes_[asked_].asked <= now_; ++asked_) {
      const Wish& wish = wishes_[asked_];
      sort_queue();
      queue_.join({.process = {Pid{static_cast<int>(asked_)}},
                   .asker = {.uid = wish.user},
                   .demand = {{}, wish.gpus},
                   .since = now_,
                   .time = is_current_ ? wish.limit : std::nullopt});
    }
    return asked_ > before;
  }

  void serve() {
    if (queue_.waiters().empty()) return;
    sort_queue();
    std::vector<GpuStatus> planned_gpus = gpus_;
    const Plan planned = plan(queue_.waiters(), planned_gpus, {now_});
    std::vector<ProcessId> served;
    for (std::size_t at = 0; at < planned.placements.size(); ++at) {
      Waiter& waiter = queue_.waiters()[at];
      waiter.held_up = planned.placements[at].obstacle == Obstacle::kIdle;
      if (planned.placements[at].obstacle != Obstacle::kNone) continue;
      served.push_back(waiter.process);
      const Booking booking{.job_id = std::to_string(raw(waiter.process.pid)),
                            .since = now_,
                            .uid = waiter.asker.uid,
                            .until = waiter.time ? std::optional{now_ + *waiter.time} : std::nullopt};
      for (const std::size_t gpu : planned.placements[at].gpus) gpus_[gpu].bookings.push_back(booking);
      tally_.waits.at(wish_of(booking).kind).push_back(now_ - waiter.since);
    }
    for (const ProcessId process : served) queue_.leave(process, true);
  }

  void count_minute() {
    for (const GpuStatus& gpu : gpus_) {
      if (gpu.bookings.empty() && !queue_.waiters().empty()) tally_.unbooked_hours += 1.0 / 60;
      for (const Booking& one : gpu.bookings)
        tally_.working_hours += now_ < one.since + wish_of(one).work ? 1.0 / 60 : 0;
    }
  }

  std::vector<Wish> wishes_;
  bool is_current_;
  Tally& tally_;
  std::vector<GpuStatus> gpus_;
  Queue queue_;
  std::size_t asked_ = 0;
  WallTime now_ = kMonday;
};

void print_weeks(int gpus, int groups, bool is_current) {
  Tally tally;
  for (unsigned seed = 1; seed <= kWeeks; ++seed) Machine{gpus, WeekMaker{seed}.make(groups), is_current, tally}.play();
  const double hours = gpus * 7.0 * 24 * kWeeks;
  fmt::print("{} GPUs, {}, {}: working {:.1f} % of the week, unbooked while somebody waits {:.1f} %\n", gpus,
             counted(groups, "group"), is_current ? "now" : "as in 0.1.0", 100 * tally.working_hours / hours,
             100 * tally.unbooked_hours / hours);
  for (std::size_t kind = 0; kind < kKinds; ++kind) {
    std::vector<Duration>& waits = tally.waits.at(kind);
    std::ranges::sort(waits);
    const auto percentile = [&](std::size_t percent) {
      return to_seconds(waits[(waits.size() - 1) * percent / 100]) / 3600;
    };
    fmt::print("  {:<10} {:5} jobs, hours waited: median {:.1f}, 95th percentile {:.1f}, longest {:.1f}\n",
               kKindNames.at(kind), waits.size(), percentile(50), percentile(95), percentile(100));
  }
}

std::vector<GpuStatus> held_cards(int gpus) {
  std::vector<GpuStatus> cards;
  cards.reserve(static_cast<std::size_t>(gpus));
  for (int index = 0; index < gpus; ++index) {
    cards.push_back({.index = index,
                     .uuid = std::to_string(index),
                     .memory_limit = 80_GiB,
                     .bookings = {{.until = kMonday + (index + 1) * 1min}}});
  }
  return cards;
}

void print_cost_of_estimate(int gpus, std::size_t row_count, std::size_t jobs_of_each) {
  const std::vector<GpuStatus> cards = held_cards(gpus);
  const std::vector<WaitingRow> rows(row_count, {.uid = Uid{1}, .time = 2h, .count = jobs_of_each});
  const Instant start = instant_now();
  const auto estimates =
      estimate_starts(cards, rows, {kMonday}, [](Uid /*user*/, const std::string& /*name*/) { return std::nullopt; });
  fmt::print("estimating {} rows of {} on {} GPUs: {:.2f} ms, {} told\n", row_count, jobs_of_each, gpus,
             1000 * to_seconds(instant_now() - start),
             std::ranges::count_if(estimates, &std::optional<StartEstimate>::has_value));
}

/// What each step of the daemon does for the queue.
void print_cost_of_plan() {
  constexpr int kWaiters = 1000;
  constexpr int kRepeats = 100;
  const std::vector<GpuStatus> cards = held_cards(64);
  Queue queue;
  for (int number = 0; number < kWaiters; ++number) {
    queue.join({.process = {Pid{number}},
                .asker = {.uid = Uid{static_cast<std::uint32_t>(1 + number % kUsers)}},
                .since = kMonday,
                .time = (1 + number * 37 % 500) * 1min});
  }
  const Instant start = instant_now();
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    std::vector<GpuStatus> gpus = cards;
    queue.arrange(gpus, kMonday);
    plan(queue.waiters(), gpus, {kMonday});
  }
  fmt::print("sorting and planning {} waiters on 64 GPUs: {:.2f} ms\n", kWaiters,
             1000 * to_seconds(instant_now() - start) / kRepeats);
}

}  // namespace
}  // namespace gpuyard

int main() {
  for (const auto& [gpus, groups] : {std::pair{4, 1}, {8, 2}, {4, 2}}) {
    for (const bool is_current : {false, true}) gpuyard::print_weeks(gpus, groups, is_current);
  }
  gpuyard::print_cost_of_plan();
  gpuyard::print_cost_of_estimate(8, 2, 25000);
  gpuyard::print_cost_of_estimate(8, 1000, 1);
  gpuyard::print_cost_of_estimate(64, 1000, 1);
}
