#include "share/placement.h"

#include "base/text.h"
#include "share/quota.h"
#include "share/survey.h"

namespace gpuyard {
namespace {

using Places = std::vector<std::size_t>;

bool works(const GpuStatus& gpu) {
  return !gpu.problem && gpu.state != GpuState::kHung && gpu.state != GpuState::kLost;
}

bool has_uuid(std::span<const std::string> uuids, const GpuStatus& gpu) {
  return std::ranges::count(uuids, gpu.uuid) > 0;
}

bool is_held_by(const GpuStatus& gpu, const Asker& asker) {
  return has_uuid(asker.held, gpu) ||
         (!asker.job_id.empty() && std::ranges::count(gpu.bookings, asker.job_id, &Booking::job_id) > 0);
}

bool is_mostly_used(const GpuStatus& gpu, Bytes used) {
  return gpu.memory_limit && used.count > gpu.memory_limit->count / 2;
}

/// `A100-SXM4` and `a100 sxm4` are the same to a person.
std::string letters_of(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, [](char letter) { return letter == ' ' || letter == '-' || letter == '_'; });
  return letters;
}

/// One GPU as one asker finds it.
struct Standing {
  std::size_t bookings = 0;
  Bytes room;  // For a fraction.
  bool fractions_on_its_memory = false;
  bool runs_its_job = false;  // Which has lost or given up the card, and would be stopped there.
  bool own_strays = false;
  bool others_strays = false;
  bool others_bookings = false;
  bool taken_by_own_strays = false;
  bool within_loan = false;  // The demand is no more than the lender has booked of it.
  bool lendable = false;     // And the lender has that much to spare now.
  bool runs_lender = false;
  bool is_taken = false;  // It takes one process, and has that or is booked for it.
};

class Chooser {
 public:
  Chooser(std::span<const GpuStatus> gpus, const Demand& demand, const Asker& asker, const Access& access,
          bool only_borrows = false)
      : gpus_(gpus),
        demand_(demand),
        asker_(asker),
        access_(access),
        only_borrows_(only_borrows),
        holdings_(holdings_of(gpus, asker.uid)) {
    for (const GpuStatus& gpu : gpus) {
      standings_.push_back(standing_of(gpu));
      if (!is_held_by(gpu, asker)) continue;
      holds_any_ = true;
      holds_an_instance_ |= gpu.mig_slot.has_value();
    }
  }

  [[nodiscard]] Placement choose() const {
    const Places suitable = where([&](std::size_t at) { return suits(at); });
    if (suitable.size() < demand_.gpus) return {Obstacle::kNever, {}, shortage_text(suitable.size())};
    const Places working = working_places();
    if (working.size() < demand_.gpus) return {Obstacle::kFault, {}, "too few of the GPUs that would do are working"};

    Holdings alone = asker_.job_id.empty() ? Holdings{} : holdings_of(gpus_, asker_.uid, asker_.job_id);
    for (const GpuStatus& gpu : gpus_) {
      if (has_uuid(asker_.lender.gpus, gpu)) alone.add(gpu, asker_.lender.fraction);
    }
    if (const Holdings least = with_cheapest(alone, working); !least.within(asker_.quota))
      return {.obstacle = Obstacle::kNever,
              .reason = excess_text(asker_.quota, holdings_, with_cheapest(holdings_, working)),
              .over_quota = true};

    Places unreserved;
    Places reserved;
    // What a run borrows is booked already, and takes nothing more from a reservation.
    std::ranges::partition_copy(
        working, std::back_inserter(reserved), std::back_inserter(unreserved),
        [&](std::size_t at) { return access_.reserved.contains(at) && !standings_[at].within_loan; });
    if (unreserved.size() < demand_.gpus) return {.obstacle = Obstacle::kReserved, .reserved = std::move(reserved)};

    const Places open = in_order_of_preference(unreserved);
    for (const Places& order : {open, cheapest_first(holdings_, open)}) {
      Places chosen = within_quota(order);
      std::ranges::sort(chosen);
      if (chosen.size() == demand_.gpus) return granted(std::move(chosen));
    }
    Placement hindered = hindrance(unreserved, open);
    hindered.reserved = std::move(reserved);
    return hindered;
  }

  [[nodiscard]] Places working_places() const {
    return where([&](std::size_t at) { return suits(at) && works(gpus_[at]); });
  }

  [[nodiscard]] std::optional<Bytes> room_on(std::size_t at) const {
    if (!suits(at) || !works(gpus_[at]) || !gpus_[at].unbooked.empty()) return Bytes{};
    return gpus_[at].memory_limit ? std::optional{standings_[at].room} : std::nullopt;
  }

 private:
  [[nodiscard]] Placement granted(Places chosen) const {
    Placement placement{.gpus = std::move(chosen), .fraction = demand_.fraction};
    std::ranges::copy_if(placement.gpus, std::back_inserter(placement.borrowed),
                         [&](std::size_t at) { return standings_[at].lendable; });
    return placement;
  }

  [[nodiscard]] Places where(auto holds) const {
    Places places;
    for (std::size_t at = 0; at < gpus_.size(); ++at) {
      if (holds(at)) places.push_back(at);
    }
    return places;
  }

  [[nodiscard]] bool is_around_asker(const Booking& booking) const {
    return booking.by_slurm && booking.job_id == asker_.slurm_job;
  }

  [[nodiscard]] Standing standing_of(const GpuStatus& gpu) const {
    const Bytes usable = gpu.memory_limit.value_or(Bytes{});
    Standing standing{.room = usable};
    // The compute instances of one GPU instance share its memory.
    for (const GpuStatus& other : gpu.mig ? gpus_ : std::span{&gpu, 1}) {
      const bool same = &other == &gpu;
      if (!same && !(other.mig && other.index == gpu.index && other.mig->gpu_instance == gpu.mig->gpu_instance))
        continue;
      for (const Booking& booking : other.bookings) {
        if (is_around_asker(booking)) {
          standing.own_strays |= booking.used > Bytes{};
          standing.room = standing.room - booking.used.value_or(Bytes{});
          continue;
        }
        // What somebody has taken beyond their fraction is not there to hand out.
        standing.room = standing.room - std::max(booking.fraction.value_or(usable), booking.used.value_or(Bytes{}));
        standing.bookings += same ? 1 : 0;
        standing.fractions_on_its_memory |= booking.fraction.has_value();
        standing.others_bookings |= booking.uid != asker_.uid;
      }
    }
    standing.runs_its_job = std::ranges::count(gpu.processes, asker_.job_id, &GpuUse::job_id) > 0;
    const std::optional<Bytes> own_use = weigh_strays(gpu, standing);
    weigh_loan(gpu, own_use.value_or(Bytes{}), standing);
    if (gpu.takes_one_process) {
      standing.is_taken = standing.bookings > 0 || standing.others_strays || own_use;
      standing.lendable &= standing.bookings == 1 && !standing.runs_lender && !own_use;
      standing.taken_by_own_strays |= own_use.has_value();
      if (standing.bookings > 0) standing.room = {};
    }
    return standing;
  }

  /// Returns the memory of the asker's own strays, if any of them stands in the way.
  std::optional<Bytes> weigh_strays(const GpuStatus& gpu, Standing& standing) const {
    std::optional<Bytes> own_use;
    standing.others_strays = gpu.booked_elsewhere;
    for (const UnbookedUse& use : gpu.unbooked) {
      const bool is_own = use.uid == asker_.uid;
      standing.own_strays |= is_own;
      standing.others_strays |= !is_own;
      if (is_own && use.pid != asker_.process) own_use = own_use.value_or(Bytes{}) + use.memory.value_or(Bytes{});
    }
    // Naming a GPU is how its stray's owner books it.
    const bool is_meant = standing.runs_its_job || (!demand_.indices.empty() && !demand_.waits);
    if (!own_use || is_meant) return std::nullopt;
    standing.taken_by_own_strays = demand_.fraction ? *demand_.fraction > standing.room - *own_use
                                                    : demand_.waits || is_mostly_used(gpu, *own_use);
    return own_use;
  }

  void weigh_loan(const GpuStatus& gpu, Bytes own_strays, Standing& standing) const {
    const Lender& lender = asker_.lender;
    if (!lender.lends || !has_uuid(lender.gpus, gpu)) return;
    const Bytes usable = gpu.memory_limit.value_or(Bytes{});
    standing.within_loan = demand_.fraction ? *demand_.fraction <= lender.fraction.value_or(usable) : !lender.fraction;
    const auto left = std::ranges::find(gpu.bookings, lender.job_id, &Booking::job_id);
    if (left == gpu.bookings.end() || has_uuid(lender.withheld, gpu)) return;
    standing.runs_lender =
        left->used > Bytes{} || std::ranges::count(gpu.processes, lender.job_id, &GpuUse::job_id) > 0;
    const Bytes used = left->used.value_or(Bytes{}) + own_strays;
    standing.lendable = demand_.fraction ? *demand_.fraction <= left->fraction.value_or(usable) - used
                                         : !left->fraction && !standing.runs_lender && !is_mostly_used(gpu, used);
  }

  /// The lender waits for the run, so a run that waited for the lender's booking to end would wait for itself.
  [[nodiscard]] bool is_blocked_by_lender(std::size_t at) const {
    const GpuStatus& gpu = gpus_[at];
    if (standings_[at].within_loan || demand_.over_subscribe || !has_uuid(asker_.lender.gpus, gpu)) return false;
    const Bytes usable = gpu.memory_limit.value_or(Bytes{});
    return !demand_.fraction || gpu.takes_one_process ||
           *demand_.fraction > usable - asker_.lender.fraction.value_or(usable);
  }

  /// Whether it would do if nobody else were there. Nothing is known of a card that has never answered.
  [[nodiscard]] bool suits(std::size_t at) const {
    const GpuStatus& gpu = gpus_[at];
    if (gpu.excluded || gpu.state == GpuState::kPartitioned || gpu.state == GpuState::kForbidden) return false;
    if (is_held_by(gpu, asker_)) return false;
    if (holds_an_instance_ || (gpu.mig_slot && (holds_any_ || demand_.gpus > 1))) return false;
    if (demand_.among && !named_by_any(gpu, *demand_.among)) return false;
    if (!demand_.visible.empty() && !named_by_any(gpu, demand_.visible)) return false;
    if (only_borrows_ ? !standings_[at].within_loan : is_blocked_by_lender(at)) return false;
    if (!demand_.indices.empty() && !named_by_any(gpu, demand_.indices)) return false;
    if (demand_.gpu_type && !gpu.name.empty() &&
        letters_of(gpu.name).find(letters_of(*demand_.gpu_type)) == std::string::npos)
      return false;
    const auto has = [](std::optional<Bytes> size, std::optional<Bytes> wanted) {
      return !wanted || (size && *size >= *wanted);
    };
    return !works(gpu) || (has(gpu.memory_total ? gpu.memory_total : gpu.memory_limit, demand_.min_memory) &&
                           has(gpu.memory_limit, demand_.fraction));
  }

  [[nodiscard]] bool is_unbooked_enough(std::size_t at) const {
    const Standing& standing = standings_[at];
    return demand_.fraction ? *demand_.fraction <= standing.room
                            : standing.bookings == 0 && !standing.fractions_on_its_memory;
  }

  [[nodiscard]] bool has_room(std::size_t at) const {
    const Standing& standing = standings_[at];
    if (standing.lendable || only_borrows_) return standing.lendable;
    return !standing.others_strays && !standing.taken_by_own_strays && is_unbooked_enough(at);
  }

  [[nodiscard]] bool may_crowd(std::size_t at) const {
    return demand_.over_subscribe && !only_borrows_ && !gpus_[at].booked_elsewhere && !standings_[at].is_taken &&
           (asker_.may_crowd_others || !(standings_[at].others_bookings || standings_[at].others_strays));
  }

  [[nodiscard]] std::ptrdiff_t place_in_indices(std::size_t at) const {
    return std::ranges::find_if(demand_.indices, [&](const std::string& name) { return is_named(gpus_[at], name); }) -
           demand_.indices.begin();
  }

  /// The asker's own order comes first. A fraction goes where it leaves the least room, so that whole cards stay free.
  [[nodiscard]] Places in_order_of_preference(Places places) const {
    std::erase_if(places, [&](std::size_t at) {
      // Nobody ahead can have what the lender has booked, so the run need not wait for them.
      return !standings_[at].lendable && (access_.kept.contains(at) || !(has_room(at) || may_crowd(at)));
    });
    std::ranges::stable_sort(places, {}, [&](std::size_t at) {
      const Standing& standing = standings_[at];
      const bool crowds = !has_room(at);
      const bool packs = demand_.fraction && !crowds;
      return std::tuple{crowds,
                        crowds ? standing.bookings : 0,
                        place_in_indices(at),
                        !standing.lendable,
                        !access_.own.contains(at),
                        !standing.runs_its_job,
                        standing.own_strays,
                        packs && standing.bookings == 0,
                        packs && gpus_[at].takes_one_process,
                        packs ? standing.room : Bytes{},
                        gpus_[at].mig_slot.has_value(),
                        gpus_[at].drives_display};
    });
    return places;
  }

  [[nodiscard]] Places cheapest_first(const Holdings& holdings, Places places) const {
    std::ranges::stable_sort(places, {}, [&](std::size_t at) {
      return std::pair{!holdings.cards.contains(gpus_[at].uuid),
                       demand_.fraction ? std::nullopt : gpus_[at].memory_limit};
    });
    return places;
  }

  [[nodiscard]] Holdings with_cheapest(Holdings holdings, const Places& places) const {
    const Places order = cheapest_first(holdings, places);
    for (std::size_t taken = 0; taken < demand_.gpus; ++taken) {
      if (taken < order.size()) {
        if (!standings_[order[taken]].within_loan) holdings.add(gpus_[order[taken]], demand_.fraction);
      } else {
        holdings.add({.uuid = std::to_string(taken), .memory_limit = gpus_.front().memory_limit}, demand_.fraction);
      }
    }
    return holdings;
  }

  [[nodiscard]] Places within_quota(const Places& order) const {
    Places chosen;
    Holdings holdings = holdings_;
    for (const std::size_t at : order) {
      Holdings more = holdings;
      if (!standings_[at].lendable) more.add(gpus_[at], demand_.fraction);
      if (chosen.size() == demand_.gpus || !more.within(asker_.quota)) continue;
      chosen.push_back(at);
      holdings = std::move(more);
    }
    return chosen;
  }

  [[nodiscard]] Placement hindrance(const Places& working, const Places& open) const {
    // Waiting for others cannot help on a card that is the asker's already.
    Places hoped_for = working;
    std::erase_if(hoped_for, [&](std::size_t at) {
      return holdings_.cards.contains(gpus_[at].uuid) && std::ranges::count(open, at) == 0;
    });
    if (const Holdings least = with_cheapest(holdings_, hoped_for); !least.within(asker_.quota))
      return {Obstacle::kQuota, {}, excess_text(asker_.quota, holdings_, least)};

    Places wanted = working;
    std::erase_if(wanted,
                  [&](std::size_t at) { return std::ranges::count(hoped_for, at) > 0 && within_quota({at}).empty(); });
    const std::size_t free = within_quota(cheapest_first(holdings_, open)).size();
    return {Obstacle::kBusy, wanted, busy_text(working, free)};
  }

  /// A card can have room and still not be had, so each such obstacle is named.
  [[nodiscard]] std::vector<std::string> obstacles_despite_room(const Places& working) const {
    std::vector<std::string> obstacles;
    const auto name_those = [&](std::string_view obstacle, auto holds) {
      std::vector<std::string> labels;
      for (const std::size_t at : working) {
        if (holds(at)) labels.push_back(gpu_label(gpus_[at].index, gpus_[at].mig_slot));
      }
      const bool many = labels.size() > 1;
      if (!labels.empty())
        obstacles.push_back(
            fmt::format("GPU{} {} {} {}", many ? "s" : "", join(labels, ", "), many ? "are" : "is", obstacle));
    };
    name_those("in use without a booking", [&](std::size_t at) {
      return standings_[at].others_strays && !gpus_[at].booked_elsewhere && is_unbooked_enough(at);
    });
    name_those("in exclusive mode, which admits one process",
               [&](std::size_t at) { return standings_[at].is_taken && (demand_.fraction || demand_.over_subscribe); });
    name_those("booked through another daemon", [&](std::size_t at) { return gpus_[at].booked_elsewhere; });
    name_those(
        "in use by processes of yours that have no booking (without --wait, --index takes such a GPU all the same)",
        [&](std::size_t at) {
          return standings_[at].taken_by_own_strays && !standings_[at].others_strays && is_unbooked_enough(at);
        });
    name_those(fmt::format("in use by job {}, which this command is inside", asker_.lender.job_id),
               [&](std::size_t at) { return standings_[at].runs_lender && !standings_[at].lendable; });
    name_those("over your quota", [&](std::size_t at) { return has_room(at) && within_quota({at}).empty(); });
    if (std::ranges::any_of(working, [&](std::size_t at) { return access_.kept.contains(at) && has_room(at); }))
      obstacles.emplace_back("others are ahead of you in the queue");
    return obstacles;
  }

  [[nodiscard]] std::string busy_text(const Places& working, std::size_t free) const {
    const std::vector<std::string> obstacles = obstacles_despite_room(working);
    const std::string_view available = free > 1 ? "are available" : "is available";
    std::string_view state = free > 1 ? "are free" : "is free";
    if (demand_.fraction) state = free > 1 ? "have that much left to book" : "has that much left to book";
    if ((demand_.fraction && !obstacles.empty()) || (free > 0 && !asker_.lender.gpus.empty())) state = available;
    // They are kept for this request, and so are not free.
    if (demand_.waits && free > 0) state = available;
    std::string reason =
        free == 0 ? fmt::format("no GPU {}", state) : fmt::format("only {} {}", counted(free, "GPU"), state);
    if (working.size() < gpus_.size() && (demand_.gpu_type || demand_.min_memory || !demand_.indices.empty()))
      reason += " of those that you asked for";
    if (!obstacles.empty()) reason += ", as " + join(obstacles, ", and ");
    if (demand_.over_subscribe && !asker_.may_crowd_others &&
        !std::ranges::all_of(working, [&](std::size_t at) { return standings_[at].is_taken; }))
      reason += ", and sharing another user's GPU needs the admin's `[limits] over_subscribe = true`";
    return reason;
  }

  [[nodiscard]] std::string shortage_text(std::size_t suitable) const {
    std::vector<std::string> conditions;
    if (!demand_.indices.empty()) conditions.push_back("is GPU " + printable(join(demand_.indices, " or ")));
    if (demand_.gpu_type) conditions.push_back(fmt::format("has {} in its name", quote(*demand_.gpu_type)));
    if (const auto memory = std::max(demand_.min_memory, demand_.fraction))
      conditions.push_back(fmt::format("has {}", asked_size_text(*memory)));
    if (demand_.fraction &&
        std::ranges::any_of(gpus_, [](const GpuStatus& gpu) { return works(gpu) && !gpu.memory_limit; }))
      conditions.emplace_back("tells the size of its memory");
    if (demand_.among) conditions.emplace_back("is among your Slurm job's GPUs");
    if (!demand_.visible.empty()) conditions.emplace_back("is in your CUDA_VISIBLE_DEVICES");
    if (!where([&](std::size_t at) { return is_blocked_by_lender(at); }).empty())
      conditions.push_back(fmt::format("has room beside job {}, which this command is inside", asker_.lender.job_id));
    std::string text = fmt::format(
        "the machine has {}{} GPU{} to hand out{}{}", suitable == 0 ? "no" : fmt::format("only {}", suitable),
        holds_any_ ? " other" : "", suitable > 1 ? "s" : "",
        conditions.empty() ? "" : (suitable > 1 ? ", each of which " : " that "), join(conditions, " and "));
    if ((holds_any_ || demand_.gpus > 1) &&
        std::ranges::any_of(gpus_, [](const GpuStatus& gpu) { return gpu.mig_slot.has_value(); }))
      text += "; a program sees only one MIG instance, so those are booked alone";
    return text;
  }

  std::span<const GpuStatus> gpus_;
  const Demand& demand_;
  const Asker& asker_;
  const Access& access_;
  bool only_borrows_;
  Holdings holdings_;
  std::vector<Standing> standings_;
  bool holds_any_ = false;
  bool holds_an_instance_ = false;
};

}  // namespace

bool is_named(const GpuStatus& gpu, std::string_view name) {
  return names_gpu(name, {.uuid = gpu.uuid, .index = gpu.index, .mig = gpu.mig});
}

bool named_by_any(const GpuStatus& gpu, std::span<const std::string> names) {
  return std::ranges::any_of(names, [&](const std::string& name) { return is_named(gpu, name); });
}

Placement place(std::span<const GpuStatus> gpus, const Demand& demand, const Asker& asker, const Access& access) {
  if (demand.gpus == 0) return {.fraction = demand.fraction};
  if (demand.fraction || !asker.lender.fraction || !asker.lender.lends)
    return Chooser{gpus, demand, asker, access}.choose();
  Demand as_lender = demand;
  as_lender.fraction = asker.lender.fraction;
  Placement borrowed = Chooser{gpus, as_lender, asker, access, true}.choose();
  if (borrowed.obstacle == Obstacle::kNone) return borrowed;
  Placement own = Chooser{gpus, demand, asker, access}.choose();
  return own.obstacle == Obstacle::kNever && borrowed.must_wait() ? borrowed : own;
}

std::vector<std::size_t> suitable_gpus(std::span<const GpuStatus> gpus, const Demand& demand) {
  return Chooser{gpus, demand, {}, {}}.working_places();
}

std::vector<std::optional<Bytes>> room_for_fractions(std::span<const GpuStatus> gpus) {
  const Demand demand;
  const Asker nobody;
  const Access access;
  const Chooser chooser{gpus, demand, nobody, access};
  std::vector<std::optional<Bytes>> rooms;
  rooms.reserve(gpus.size());
  for (std::size_t at = 0; at < gpus.size(); ++at) rooms.push_back(chooser.room_on(at));
  return rooms;
}

void book(std::vector<GpuStatus>& gpus, const Placement& placement, const Asker& asker, std::optional<WallTime> until) {
  for (const std::size_t at : placement.borrowed) {
    std::vector<Booking>& bookings = gpus[at].bookings;
    const auto lender = std::ranges::find(bookings, asker.lender.job_id, &Booking::job_id);
    const Bytes usable = gpus[at].memory_limit.value_or(Bytes{});
    lender->fraction = lender->fraction.value_or(usable) - placement.fraction.value_or(usable);
    if (lender->fraction == Bytes{}) bookings.erase(lender);
  }
  for (const std::size_t at : placement.gpus) {
    gpus[at].state = GpuState::kBooked;
    gpus[at].bookings.push_back({.job_id = asker.job_id,
                                 .user = asker.user,
                                 .uid = asker.uid,
                                 .fraction = placement.fraction,
                                 .until = until,
                                 .is_borrowed = std::ranges::count(placement.borrowed, at) > 0});
  }
}

Placement rebook(std::vector<GpuStatus>& gpus, std::optional<Bytes> fraction, const Asker& asker,
                 const Access& access) {
  std::vector<GpuStatus> without = gpus;
  Demand growth{{}, 0, fraction};
  for (GpuStatus& gpu : without) {
    const auto own = std::ranges::find(gpu.bookings, asker.job_id, &Booking::job_id);
    if (own == gpu.bookings.end()) continue;
    if (fraction && own->used > fraction) {
      return {Obstacle::kNever,
              {},
              fmt::format("your processes are using {} of GPU {}", size_text(*own->used),
                          gpu_label(gpu.index, gpu.mig_slot))};
    }
    if (fraction && fraction <= (own->fraction ? own->fraction : gpu.memory_limit)) continue;
    if (fraction > gpu.memory_limit && gpu.memory_limit) {
      return {
          Obstacle::kNever,
          {},
          fmt::format("GPU {} has {} to hand out", gpu_label(gpu.index, gpu.mig_slot), size_text(*gpu.memory_limit))};
    }
    gpu.bookings.erase(own);
    growth.indices.push_back(gpu_label(gpu.index, gpu.mig_slot));
    ++growth.gpus;
  }
  // What it has borrowed cannot grow, since the rest of the lender's booking may be in use.
  Asker newcomer = asker;
  newcomer.held.clear();
  newcomer.lender = {};
  Placement placement = place(without, growth, newcomer, access);
  if (placement.obstacle != Obstacle::kNone) return placement;
  for (GpuStatus& gpu : gpus) {
    for (Booking& booking : gpu.bookings) {
      if (booking.job_id == asker.job_id) booking.fraction = fraction;
    }
  }
  return {};
}

}  // namespace gpuyard
