#pragma once

#include <set>
#include <span>

#include "model/demand.h"
#include "model/node_status.h"

namespace gpuyard {

/// The environment that a `run` is started in. The run takes its GPUs out of that one's booking as far as they fit.
struct Lender {
  std::string job_id;
  std::vector<std::string> gpus;  // UUIDs, whether or not they are lent already.
  std::optional<Bytes> fraction;
  std::optional<std::string> gpu_memory;  // The fraction as it was typed.
  std::vector<std::string> withheld;  // Of its GPUs, those that are all lent, or that its own work may be about to use.
  bool lends = true;  // Not to an activation, which has a lender only so that it does not wait for that one's GPUs.
  bool operator==(const Lender&) const = default;
};

struct Asker {
  Uid uid{};
  std::string user;
  Quota quota;
  bool may_crowd_others = false;  // `[limits] over_subscribe`
  std::string job_id;             // The environment that grows, unless it is a new one.
  std::string slurm_job;          // The one around the asker, whose own hold on its GPUs is no obstacle.
  std::vector<std::string> held;  // The UUIDs of what that environment has, which it may have lent.
  Lender lender;
  std::optional<Pid> process;  // Its future holder, if that is on a GPU already.

  [[nodiscard]] bool holds_gpus() const { return !held.empty() || !lender.gpus.empty(); }
  bool operator==(const Asker&) const = default;
};

enum class Obstacle {
  kNone,
  kBusy,      // The only one for which others must wait behind it.
  kQuota,     // Until the asker gives something up.
  kReserved,  // Until another user's reservation is over.
  kIdle,      // Until an idle booking ends or works again. Only the queue's plan tells it from kBusy.
  kFault,     // Until a GPU works again.
  kNever,
};

struct Placement {
  Obstacle obstacle = Obstacle::kNone;
  std::vector<std::size_t> gpus;  // Places in the list: those chosen, or if kBusy, all that could serve.
  std::string reason;
  std::optional<Bytes> fraction;      // Of each. A run that names none gets its lender's.
  std::vector<std::size_t> borrowed;  // Those of the chosen that come out of the lender's booking.
  std::vector<std::size_t> reserved;  // If it must wait: those that would do, but for a reservation.
  bool goes_ahead = false;            // Some of the chosen are kept for the queue, and it ends in time.
  bool over_quota = false;            // It is kNever because the request alone is more than the quota.

  /// Whether time can cure it.
  [[nodiscard]] bool must_wait() const { return obstacle != Obstacle::kNone && obstacle != Obstacle::kNever; }
};

/// What the queue and the reservations mean for one request. GPUs are named by their places in the list.
struct Access {
  std::set<std::size_t> kept;      // Somebody ahead is waiting for them.
  std::set<std::size_t> reserved;  // It would run into another user's reservation there.
  std::set<std::size_t> own;       // They are reserved for the asker now, and so come first.
};

/// Chooses all the GPUs or none.
Placement place(std::span<const GpuStatus> gpus, const Demand& demand, const Asker& asker, const Access& access = {});

/// The places of the working GPUs that would do if nobody else were there.
std::vector<std::size_t> suitable_gpus(std::span<const GpuStatus> gpus, const Demand& demand);
/// For each GPU, the largest fraction that a newcomer could book, but for the queue and the reservations.
std::vector<std::optional<Bytes>> room_for_fractions(std::span<const GpuStatus> gpus);

/// Shows in `gpus` a placement as carried out.
void book(std::vector<GpuStatus>& gpus, const Placement& placement, const Asker& asker,
          std::optional<WallTime> until = std::nullopt);

/// Whether the asker's environment can keep its GPUs with another fraction of each. If so, `gpus` shows that done.
Placement rebook(std::vector<GpuStatus>& gpus, std::optional<Bytes> fraction, const Asker& asker,
                 const Access& access = {});

/// Whether the GPU is the one that `name` names, or an instance of it.
bool is_named(const GpuStatus& gpu, std::string_view name);
bool named_by_any(const GpuStatus& gpu, std::span<const std::string> names);

}  // namespace gpuyard
