#include "share/placement.h"

#include "base/text.h"
#include "share/gpu_text.h"
#include "share/quota.h"
#include "share/survey.h"

namespace gpuyard {
namespace {

using Places = std::vector<std::size_t>;

bool named_by_any(const GpuStatus& gpu, std::span<const std::string> names) {
  return std::ranges::any_of(names, [&](const std::string& name) { return is_named(gpu, name); });
}

bool works(const GpuStatus& gpu) {
  return !gpu.problem && gpu.state != GpuState::kHung && gpu.state != GpuState::kLost;
}

bool held_by_job(const GpuStatus& gpu, const std::string& job_id) {
  return !job_id.empty() && std::ranges::count(gpu.bookings, job_id, &Booking::job_id) > 0;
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
};

class Chooser {
 public:
  Chooser(std::span<const GpuStatus> gpus, const Demand& demand, const Asker& asker, const std::set<std::size_t>& kept)
      : gpus_(gpus), demand_(demand), asker_(asker), kept_(kept), holdings_(holdings_of(gpus, asker.uid)) {
    for (const GpuStatus& gpu : gpus) {
      standings_.push_back(standing_of(gpu));
      if (!held_by_job(gpu, asker.job_id)) continue;
      holds_any_ = true;
      holds_an_instance_ |= gpu.mig_slot.has_value();
    }
  }

  [[nodiscard]] Placement choose() const {
    const Places suitable = where([&](std::size_t at) { return suits(gpus_[at]); });
    if (suitable.size() < demand_.gpus) return {Obstacle::kNever, {}, shortage_text(suitable.size())};
    const Places working = where([&](std::size_t at) { return suits(gpus_[at]) && works(gpus_[at]); });
    if (working.size() < demand_.gpus) return {Obstacle::kFault, {}, "too few of the GPUs that would do are working"};

    const Holdings alone = asker_.job_id.empty() ? Holdings{} : holdings_of(gpus_, asker_.uid, asker_.job_id);
    if (const Holdings least = with_cheapest(alone, working); !least.within(asker_.quota))
      return {Obstacle::kNever, {}, excess_text(asker_.quota, holdings_, with_cheapest(holdings_, working))};

    const Places open = in_order_of_preference(working);
    for (const Places& order : {open, cheapest_first(holdings_, open)}) {
      Places chosen = within_quota(order);
      std::ranges::sort(chosen);
      if (chosen.size() == demand_.gpus) return {Obstacle::kNone, chosen};
    }
    return hindrance(working, open);
  }

 private:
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
    for (const GpuStatus& other : gpus_) {
      const bool same = &other == &gpu;
      if (!same &&
          !(gpu.mig && other.mig && other.index == gpu.index && other.mig->gpu_instance == gpu.mig->gpu_instance))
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
    for (const UnbookedUse& use : gpu.unbooked)
      (use.uid == asker_.uid ? standing.own_strays : standing.others_strays) = true;
    standing.runs_its_job = std::ranges::count(gpu.processes, asker_.job_id, &GpuUse::job_id) > 0;
    return standing;
  }

  /// Whether it would do if nobody else were there. Nothing is known of a card that has never answered.
  [[nodiscard]] bool suits(const GpuStatus& gpu) const {
    if (gpu.excluded || gpu.state == GpuState::kPartitioned || gpu.state == GpuState::kForbidden) return false;
    if (held_by_job(gpu, asker_.job_id)) return false;
    if (holds_an_instance_ || (gpu.mig_slot && (holds_any_ || demand_.gpus > 1))) return false;
    if (demand_.among && !named_by_any(gpu, *demand_.among)) return false;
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

  [[nodiscard]] bool has_room(std::size_t at) const { return !standings_[at].others_strays && is_unbooked_enough(at); }

  [[nodiscard]] bool may_crowd(std::size_t at) const {
    return demand_.over_subscribe &&
           (asker_.may_crowd_others || !(standings_[at].others_bookings || standings_[at].others_strays));
  }

  [[nodiscard]] std::ptrdiff_t place_in_indices(std::size_t at) const {
    return std::ranges::find_if(demand_.indices, [&](const std::string& name) { return is_named(gpus_[at], name); }) -
           demand_.indices.begin();
  }

  /// The asker's own order comes first. A fraction goes where it leaves the least room, so that whole cards stay free.
  [[nodiscard]] Places in_order_of_preference(Places places) const {
    std::erase_if(places, [&](std::size_t at) { return kept_.contains(at) || !(has_room(at) || may_crowd(at)); });
    std::ranges::stable_sort(places, {}, [&](std::size_t at) {
      const Standing& standing = standings_[at];
      const bool crowds = !has_room(at);
      const bool packs = demand_.fraction && !crowds;
      return std::tuple{crowds,
                        crowds ? standing.bookings : 0,
                        place_in_indices(at),
                        !standing.runs_its_job,
                        standing.own_strays,
                        packs && standing.bookings == 0,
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
        holdings.add(gpus_[order[taken]], demand_.fraction);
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
      more.add(gpus_[at], demand_.fraction);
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
    name_those("in use without a booking",
               [&](std::size_t at) { return standings_[at].others_strays && is_unbooked_enough(at); });
    name_those("over your quota", [&](std::size_t at) { return has_room(at) && within_quota({at}).empty(); });
    if (std::ranges::any_of(working, [&](std::size_t at) { return kept_.contains(at) && has_room(at); }))
      obstacles.emplace_back("others are ahead of you in line");
    return obstacles;
  }

  [[nodiscard]] std::string busy_text(const Places& working, std::size_t free) const {
    const std::vector<std::string> obstacles = obstacles_despite_room(working);
    std::string_view state = free > 1 ? "are free" : "is free";
    if (demand_.fraction) state = free > 1 ? "have that much left to book" : "has that much left to book";
    if (demand_.fraction && !obstacles.empty()) state = "can be had";
    std::string reason = free == 0 ? fmt::format("none {}", state) : fmt::format("only {} {}", free, state);
    if (working.size() < gpus_.size() && (demand_.gpu_type || demand_.min_memory || !demand_.indices.empty()))
      reason += " of those that you asked for";
    if (!obstacles.empty()) reason += ", as " + join(obstacles, ", and ");
    if (demand_.over_subscribe && !asker_.may_crowd_others)
      reason += ", and sharing another user's card needs the admin's `[limits] over_subscribe = true`";
    return reason;
  }

  [[nodiscard]] std::string shortage_text(std::size_t suitable) const {
    std::vector<std::string> conditions;
    if (!demand_.indices.empty()) conditions.push_back("is GPU " + printable(join(demand_.indices, " or ")));
    if (demand_.gpu_type) conditions.push_back(fmt::format("has {} in its name", quote(*demand_.gpu_type)));
    if (const auto memory = std::max(demand_.min_memory, demand_.fraction))
      conditions.push_back(fmt::format("has {}", size_text(*memory)));
    if (demand_.fraction &&
        std::ranges::any_of(gpus_, [](const GpuStatus& gpu) { return works(gpu) && !gpu.memory_limit; }))
      conditions.emplace_back("tells the size of its memory");
    if (demand_.among) conditions.emplace_back("is among your Slurm job's GPUs");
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
  const std::set<std::size_t>& kept_;
  Holdings holdings_;
  std::vector<Standing> standings_;
  bool holds_any_ = false;
  bool holds_an_instance_ = false;
};

std::string_view remedy_for(Obstacle obstacle) {
  switch (obstacle) {
    case Obstacle::kBusy:
      return "`run` and `activate` can wait in line, with --wait.";
    case Obstacle::kQuota:
      return "Give something up first, or use --wait.";
    case Obstacle::kFault:
      return "Tell the admin.";
    default:
      return "Ask for less, or for other GPUs.";
  }
}

}  // namespace

bool is_named(const GpuStatus& gpu, std::string_view name) {
  return names_gpu(name, {.uuid = gpu.uuid, .index = gpu.index, .mig = gpu.mig});
}

Placement place(std::span<const GpuStatus> gpus, const Demand& demand, const Asker& asker,
                const std::set<std::size_t>& kept) {
  return demand.gpus == 0 ? Placement{} : Chooser{gpus, demand, asker, kept}.choose();
}

Placement rebook(std::vector<GpuStatus>& gpus, std::optional<Bytes> fraction, const Asker& asker,
                 const std::set<std::size_t>& kept) {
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
  Placement placement = place(without, growth, asker, kept);
  if (placement.obstacle != Obstacle::kNone) return placement;
  for (GpuStatus& gpu : gpus) {
    for (Booking& booking : gpu.bookings) {
      if (booking.job_id == asker.job_id) booking.fraction = fraction;
    }
  }
  return {};
}

std::string demand_text(const Demand& demand) {
  if (!demand.fraction) return counted(demand.gpus, "GPU");
  return fmt::format("{} of {}", size_text(*demand.fraction),
                     demand.gpus == 1 ? "a GPU" : fmt::format("each of {} GPUs", demand.gpus));
}

Error refusal(const NodeStatus& node, const Demand& demand, const Placement& placement) {
  if (node.gpus.empty()) {
    return fail(Fault::kRefused, "cannot book {}: {}. To watch only CPU and memory, use --gpus 0", demand_text(demand),
                node.driver.problem.value_or("the driver lists no GPU on this machine"));
  }
  std::string message = fmt::format("cannot book {} on {}: {}. {}", demand_text(demand), node.node, placement.reason,
                                    remedy_for(placement.obstacle));
  const bool by_kind =
      demand.gpu_type || demand.min_memory || (demand.fraction && placement.obstacle == Obstacle::kNever);
  for (const GpuStatus& gpu : node.gpus) {
    std::vector<std::string> traits;
    if (by_kind) traits.push_back(printable(gpu.name));
    if (by_kind && gpu.memory_limit) traits.push_back(size_text(*gpu.memory_limit));
    if (gpu.simulated) traits.emplace_back("simulated");
    message += fmt::format(
        "\n  GPU {}{}: {}", gpu_label(gpu.index, gpu.mig_slot), traits.empty() ? "" : " (" + join(traits, ", ") + ")",
        demand.among && !named_by_any(gpu, *demand.among) ? "it is not among your Slurm job's GPUs"
                                                          : standing_text(gpu, node.time, "\n    and "));
  }
  return {Fault::kRefused, message};
}

}  // namespace gpuyard
