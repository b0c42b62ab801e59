#include "share/estimate.h"

#include <deque>

#include "share/queue.h"

namespace gpuyard {
namespace {

/// Bounds the work of one estimate, which is made for every listing.
constexpr std::size_t kMostStartsPlayed = 4000;
/// How far into each user's rows a job that can go ahead is looked for.
constexpr std::size_t kRowsTriedOfAUser = 4;
/// A job that is past its limit by less than this is being ended.
constexpr Duration kTimeToEnd = 1min;
constexpr Duration kFurthestEstimate = 24h * 3650;
constexpr std::size_t kNoRow = SIZE_MAX;

/// The queue's rules over plain numbers. `place` would be exact, but is too slow for thousands of starts.
class Forecast {
 public:
  Forecast(std::span<const GpuStatus> gpus, std::span<const WaitingRow> rows, const Schedule& schedule,
           const UsualDuration& usual)
      : gpus_(gpus),
        rows_(rows),
        schedule_(schedule),
        first_moment_(schedule.now),
        holds_(gpus.size()),
        estimates_(rows.size()) {
    for (std::size_t at = 0; at < gpus.size(); ++at) {
      for (const Booking& booking : gpus[at].bookings) holds_[at].push_back(hold_of(booking, size_of(at), usual));
      if (!gpus[at].unbooked.empty()) holds_[at].push_back({.size = size_of(at), .is_charged = false});
    }
    for (std::size_t at = 0; at < rows.size(); ++at) add_row(at, usual);
  }

  std::vector<std::optional<StartEstimate>> play() && {
    while (unanswered_ > 0 && starts_ < kMostStartsPlayed) {
      if (start_next()) continue;
      skip_waves();
      if (!advance()) break;
    }
    return std::move(estimates_);
  }

 private:
  struct Hold {
    Uid uid{};
    Bytes size;
    WallTime end = kNoEnd;
    WallTime limit = kNoEnd;
    bool is_charged = true;
    std::size_t row = kNoRow;
  };

  struct Pending {
    std::size_t row = 0;
    std::size_t left = 0;
    std::optional<Duration> duration;
    std::shared_ptr<const std::vector<std::size_t>> suitable;
  };

  struct User {
    std::deque<Pending> pending;
    WallTime last_turn;
  };

  struct Candidate {
    WallTime overdue_since;
    GpuShare share = 0;
    WallTime last_turn;
    User* user = nullptr;
    std::size_t at = 0;  // Among the user's pending rows.
  };

  /// For each GPU that is kept, until when it is open to a job that ends by then.
  using Openings = std::vector<std::optional<WallTime>>;

  [[nodiscard]] Bytes size_of(std::size_t gpu) const { return gpus_[gpu].memory_limit.value_or(Bytes{1}); }

  [[nodiscard]] Hold hold_of(const Booking& booking, Bytes card, const UsualDuration& usual) const {
    Hold hold{.uid = booking.uid,
              .size = std::max(booking.fraction.value_or(card), booking.used.value_or(Bytes{})),
              .limit = end_by_limit(booking),
              .is_charged = !booking.by_slurm};
    hold.limit = hold.limit < schedule_.now - kTimeToEnd ? kNoEnd : std::max(hold.limit, schedule_.now);
    const auto duration = booking.is_run && !booking.is_borrowed ? usual(booking.uid, booking.job_name) : std::nullopt;
    // Earlier runs say nothing of one that has outlasted them.
    const bool is_usual = duration && booking.since + *duration > schedule_.now;
    hold.end = is_usual ? std::min(hold.limit, booking.since + *duration) : hold.limit;
    return hold;
  }

  void add_row(std::size_t at, const UsualDuration& usual) {
    const WaitingRow& row = rows_[at];
    if (row.cannot_tell || row.count == 0) return;
    if (row.demand.gpus == 0) {
      estimates_[at] = {schedule_.now};
      return;
    }
    User& user = users_.try_emplace(row.uid, User{{}, row.last_turn.value_or(schedule_.now)}).first->second;
    Pending pending{at, row.count, usual(row.uid, row.name)};
    if (row.time) pending.duration = std::min(*row.time, pending.duration.value_or(*row.time));
    const bool is_like_last = !user.pending.empty() && rows_[user.pending.back().row].demand == row.demand;
    pending.suitable = is_like_last
                           ? user.pending.back().suitable
                           : std::make_shared<const std::vector<std::size_t>>(suitable_gpus(gpus_, row.demand));
    if (pending.suitable->size() < row.demand.gpus) return;
    user.pending.push_back(std::move(pending));
    ++unanswered_;
  }

  [[nodiscard]] std::vector<Candidate> candidates() {
    std::vector<Candidate> found;
    for (auto& [uid, user] : users_) {
      GpuShare share = user.pending.empty() ? 0 : share_held_by(uid);
      const bool is_overdue = schedule_.now - user.last_turn >= kLongestWithoutATurn;
      for (std::size_t at = 0; at < std::min(user.pending.size(), kRowsTriedOfAUser); ++at) {
        found.push_back({at == 0 && is_overdue ? user.last_turn : kNoEnd, share, user.last_turn, &user, at});
        const Pending& pending = user.pending[at];
        const Demand& demand = rows_[pending.row].demand;
        share += static_cast<GpuShare>(pending.left * demand.gpus) *
                 share_of(demand.fraction, size_of(pending.suitable->front()));
      }
    }
    std::ranges::sort(found, {}, [](const Candidate& one) {
      return std::tuple{one.overdue_since, one.share, one.last_turn, one.user->pending[one.at].row};
    });
    return found;
  }

  [[nodiscard]] GpuShare share_held_by(Uid user) const {
    GpuShare share = 0;
    for (std::size_t gpu = 0; gpu < holds_.size(); ++gpu) {
      for (const Hold& hold : holds_[gpu])
        share += hold.is_charged && hold.uid == user ? share_of(hold.size, size_of(gpu)) : 0;
    }
    return share;
  }

  /// Once the holds whose limit is `time` or earlier have gone.
  [[nodiscard]] Bytes room_after(std::size_t gpu, WallTime time = WallTime::min()) const {
    Bytes room = size_of(gpu);
    for (const Hold& hold : holds_[gpu]) {
      if (hold.limit > time) room = gpus_[gpu].takes_one_process ? Bytes{} : room - hold.size;
    }
    return room;
  }

  [[nodiscard]] Bytes size_wanted(const WaitingRow& row, std::size_t gpu) const {
    return row.demand.fraction.value_or(size_of(gpu));
  }

  [[nodiscard]] WallTime start_by_their_limits(const WaitingRow& row, std::span<const std::size_t> wanted) const {
    std::vector<WallTime> times;
    for (const std::size_t gpu : wanted) {
      WallTime& earliest = times.emplace_back(room_after(gpu) >= size_wanted(row, gpu) ? WallTime::min() : kNoEnd);
      for (const Hold& hold : holds_[gpu]) {
        if (hold.limit < earliest && room_after(gpu, hold.limit) >= size_wanted(row, gpu)) earliest = hold.limit;
      }
    }
    std::ranges::sort(times);
    return times[row.demand.gpus - 1] == kNoEnd ? WallTime::min() : times[row.demand.gpus - 1];
  }

  /// `chosen` may be too few, and the rest is then taken to be GPUs that the user has nothing of.
  [[nodiscard]] bool is_within_quota(const WaitingRow& row, std::span<const std::size_t> chosen, Bytes each) const {
    if (!row.quota.max_gpus && !row.quota.max_gpu_memory) return true;
    std::size_t cards = row.demand.gpus - chosen.size();
    Bytes memory{each.count * row.demand.gpus};
    for (std::size_t gpu = 0; gpu < holds_.size(); ++gpu) {
      bool has_it = std::ranges::count(chosen, gpu) > 0;
      for (const Hold& hold : holds_[gpu]) {
        if (!hold.is_charged || hold.uid != row.uid) continue;
        has_it = true;
        memory += hold.size;
      }
      cards += has_it ? 1 : 0;
    }
    return cards <= row.quota.max_gpus.value_or(cards) && memory <= row.quota.max_gpu_memory.value_or(memory);
  }

  /// The GPUs that the row's next job gets now. If there are none, it keeps those that it waits for.
  std::optional<std::vector<std::size_t>> try_row(const Pending& pending, Openings& kept) const {
    const WaitingRow& row = rows_[pending.row];
    std::vector<std::size_t> wanted;
    std::vector<std::size_t> open;
    const WallTime end = schedule_.end_after(row.time);
    const Access access = schedule_.reservations.empty() ? Access{} : access_for(gpus_, schedule_, {}, row.uid, end);
    for (const std::size_t gpu : *pending.suitable) {
      if (access.reserved.contains(gpu)) continue;
      wanted.push_back(gpu);
      const bool may_have_it = end <= kept[gpu].value_or(kNoEnd) || access.own.contains(gpu);
      if (may_have_it && room_after(gpu) >= size_wanted(row, gpu)) open.push_back(gpu);
    }
    if (wanted.size() < row.demand.gpus) return std::nullopt;
    std::ranges::sort(open, {},
                      [&](std::size_t gpu) { return std::tuple{!access.own.contains(gpu), room_after(gpu), gpu}; });
    open.resize(std::min(open.size(), row.demand.gpus));
    if (!is_within_quota(row, open, size_wanted(row, wanted.front()))) return std::nullopt;
    if (open.size() == row.demand.gpus) return open;
    if (std::ranges::all_of(wanted, [&](std::size_t gpu) { return kept[gpu].has_value(); })) return std::nullopt;
    const WallTime start = start_by_their_limits(row, wanted);
    for (const std::size_t gpu : wanted) kept[gpu] = kept[gpu].value_or(start);
    return std::nullopt;
  }

  [[nodiscard]] bool has_any_room() const {
    for (std::size_t gpu = 0; gpu < holds_.size(); ++gpu) {
      if (room_after(gpu) > Bytes{}) return true;
    }
    return false;
  }

  bool start_next() {
    if (!has_any_room()) return false;
    Openings kept(gpus_.size());
    for (const Candidate& candidate : candidates()) {
      const auto chosen = try_row(candidate.user->pending[candidate.at], kept);
      if (!chosen) continue;
      start(*candidate.user, candidate.at, *chosen);
      return true;
    }
    return false;
  }

  void start(User& user, std::size_t at, std::span<const std::size_t> chosen) {
    Pending& pending = user.pending[at];
    const WaitingRow& row = rows_[pending.row];
    for (const std::size_t gpu : chosen) {
      holds_[gpu].push_back({row.uid, size_wanted(row, gpu), schedule_.end_after(pending.duration),
                             schedule_.end_after(row.time), true, pending.row});
    }
    if (pending.left == row.count) {
      estimates_[pending.row] = {schedule_.now, basis_};
      --unanswered_;
    }
    ++starts_;
    if (at == 0) user.last_turn = schedule_.now;
    if (--pending.left == 0) user.pending.erase(user.pending.begin() + static_cast<std::ptrdiff_t>(at));
  }

  /// While one row is all that runs and is next, each of its jobs is followed by another, so whole waves can be
  /// skipped.
  void skip_waves() {
    const auto waits = [](const auto& entry) { return !entry.second.pending.empty(); };
    const auto is_to_come = [&](const Reservation& one) { return one.until > schedule_.now; };
    if (std::ranges::count_if(users_, waits) != 1 || std::ranges::any_of(schedule_.reservations, is_to_come)) return;
    Pending& pending = std::ranges::find_if(users_, waits)->second.pending.front();
    std::vector<Hold*> running;
    for (std::vector<Hold>& holds : holds_) {
      for (Hold& hold : holds) {
        if (hold.row != pending.row && hold.end != kNoEnd) return;
        if (hold.row == pending.row) running.push_back(&hold);
      }
    }
    if (running.empty() || !pending.duration || *pending.duration <= 0s) return;
    const std::size_t at_once = running.size() / rows_[pending.row].demand.gpus;
    const auto waves =
        std::min(static_cast<std::int64_t>((pending.left - 1) / at_once), kFurthestEstimate / *pending.duration + 1);
    pending.left -= static_cast<std::size_t>(waves) * at_once;
    for (Hold* hold : running) {
      hold->end += waves * *pending.duration;
      if (hold->limit != kNoEnd) hold->limit += waves * *pending.duration;
    }
  }

  /// Moves on to when a job next ends, or a reservation begins or ends. False if none ever does.
  bool advance() {
    WallTime next = kNoEnd;
    for (const std::vector<Hold>& holds : holds_) {
      for (const Hold& hold : holds) next = std::min(next, hold.end);
    }
    for (const Reservation& one : schedule_.reservations) {
      if (one.until > schedule_.now) next = std::min(next, one.from > schedule_.now ? one.from : one.until);
    }
    if (next > first_moment_ + kFurthestEstimate) return false;
    schedule_.now = next;
    for (std::vector<Hold>& holds : holds_) {
      if (std::ranges::any_of(holds, [&](const Hold& hold) { return hold.end <= next && hold.end < hold.limit; }))
        basis_ = EstimateBasis::kEarlierRuns;
      std::erase_if(holds, [&](const Hold& hold) { return hold.end <= next; });
    }
    return true;
  }

  std::span<const GpuStatus> gpus_;
  std::span<const WaitingRow> rows_;
  Schedule schedule_;  // Its `now` moves on.
  WallTime first_moment_;
  std::vector<std::vector<Hold>> holds_;  // Of each GPU.
  std::map<Uid, User> users_;
  std::vector<std::optional<StartEstimate>> estimates_;
  EstimateBasis basis_ = EstimateBasis::kTimeLimits;
  std::size_t unanswered_ = 0;
  std::size_t starts_ = 0;
};

}  // namespace

std::vector<std::optional<StartEstimate>> estimate_starts(std::span<const GpuStatus> gpus,
                                                          std::span<const WaitingRow> rows, const Schedule& schedule,
                                                          const UsualDuration& usual) {
  if (rows.empty()) return {};
  return Forecast{gpus, rows, schedule, usual}.play();
}

}  // namespace gpuyard
