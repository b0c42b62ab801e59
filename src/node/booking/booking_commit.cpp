#include "node/booking/booking_commit.h"

#include <ranges>

#include "base/text.h"

namespace gpuyard {

bool BookingCommit::claim(const BookingChange& change) {
  // In the order of their index, so that of two daemons that want the same GPUs one gets them all.
  return std::ranges::all_of(change.attach,
                             [&](const BookingChange::Card& card) { return host_.claims().take(card.uuid); });
}

JobKey BookingCommit::create(const NewEnvironment& wanted, const Snapshot& snapshot) {
  constexpr std::size_t kLongestCommand = 4096;
  Job job{.key = keeper_.new_key(),
          .cluster = host_.facts().name,
          .id = wanted.id ? *wanted.id : fmt::format("e{}", new_number()),
          .node = host_.facts().name,
          .command = valid_utf8(wanted.command, kLongestCommand),
          .uid = wanted.owner,
          .start = snapshot.date,
          .allowance = host_.processes()->allowance(wanted.first_process),
          .submitted = wanted.submitted};
  job.array = array_task_in(job.id);
  users_.name_owner(job);
  const JobKey key = job.key;
  environments_.create(std::move(job), snapshot.now);
  return key;
}

JobKey BookingCommit::add(const BookingChange& change, const Snapshot& snapshot) {
  const JobKey job =
      change.creates ? create(*change.creates, snapshot) : environments_.with_id(change.job_id)->job().key;
  Environment& environment = environments_.at(job);
  Environments::Undo undo{job};
  History::Rebooking rebooking;
  if (!change.creates) {
    environments_.sample_before(job, change, snapshot);
    undo.before = environment.booking();
    rebooking.before = environment.take_update();
  }
  environments_.pin(job);
  environments_.apply(job, change, snapshot);
  for (EnvironmentBooking::Card& card : environment.booking().cards) {
    if (std::ranges::count(change.attach, card.uuid, &BookingChange::Card::uuid) > 0)
      card.behind_wall = wall_.stands_before(environment.job().uid);
  }
  rebooking.after = environment.take_update();
  applied_.emplace_back(std::move(undo), change);
  unsaved_.push_back(std::move(rebooking));
  return job;
}

void BookingCommit::save() {
  if (unsaved_.empty()) return;
  saving_ = true;
  keeper_.archive().submit(
      [changes = std::exchange(unsaved_, {}), last = last_environment_](History& history) mutable {
        history.settings().stage(kLastIdSetting, std::to_string(last));
        history.commit_bookings(std::move(changes));
      },
      [this](Result<> saved) {
        outcome_ = std::move(saved);
        wake_();
      });
}

std::optional<Result<>> BookingCommit::conclude(const Snapshot& snapshot) {
  if (!outcome_) return std::nullopt;
  saving_ = false;
  last_save_succeeded_ = static_cast<bool>(*outcome_);
  auto applied = std::exchange(applied_, {});
  const std::vector<BookingChange> imposed = std::exchange(imposed_, {});
  if (*outcome_) {
    for (const auto& [undo, change] : applied) displace_others(undo.job, change);
  } else {
    for (const auto& [undo, change] : std::views::reverse(applied)) environments_.undo(undo, snapshot);
    for (const BookingChange& change : imposed) impose(change, snapshot);
  }
  for (const auto& [undo, change] : applied) environments_.unpin(undo.job);
  return std::exchange(outcome_, std::nullopt);
}

/// An eid names one environment of its owner's, and a kernel is in one at a time.
void BookingCommit::displace_others(JobKey job, const BookingChange& change) {
  if (!change.creates && !change.kernel) return;
  const Uid owner = environments_.at(job).job().uid;
  for (const auto& [key, other] : environments_.all()) {
    if (key == job || other.job().uid != owner) continue;
    const bool has_eid = change.creates && key < job && other.booking().eid == change.creates->eid;
    const bool has_kernel = change.kernel && other.booking().kernels_seen.contains(*change.kernel);
    if (has_eid) environments_.at(key).booking().eid = other.job().id;
    if (has_kernel) environments_.at(key).booking().forget_kernel(*change.kernel);
    if (has_eid || has_kernel) environments_.save(key);
  }
}

void BookingCommit::impose(const BookingChange& change, const Snapshot& snapshot) {
  const Environment* environment = environments_.with_id(change.job_id);
  if (environment == nullptr) return;
  const JobKey job = environment->job().key;
  if (saving_) imposed_.push_back(change);
  environments_.sample_before(job, change, snapshot);
  environments_.apply(job, change, snapshot);
  environments_.save(job);
  wake_();
}

void BookingCommit::publish(const Snapshot& snapshot) {
  // What an undo would give back must stay claimed and open.
  if (saving_) return;
  wall_.follow(snapshot, last_save_succeeded_.value_or(true), last_save_succeeded_.has_value());
  // A claim's name is known only from the driver.
  if (!snapshot.driver->gpus.empty()) renew_claims();
}

void BookingCommit::renew_claims() {
  constexpr std::size_t kMostProcessesOfAJob = 4;
  std::map<std::string, OwnClaim> by_gpu;
  for (const auto& [key, environment] : environments_.all()) {
    for (const EnvironmentBooking::Card& card : environment.booking().cards) {
      OwnClaim& claim = by_gpu.try_emplace(card.uuid, OwnClaim{card.uuid}).first->second;
      const std::vector<ProcessId> anchors = environment.anchors();
      std::ranges::copy(anchors | std::views::take(kMostProcessesOfAJob), std::back_inserter(claim.processes));
      claim.job_ids.push_back(environment.job().id);
    }
  }
  std::vector<OwnClaim> claims;
  std::ranges::move(by_gpu | std::views::values, std::back_inserter(claims));
  host_.claims().keep_only(std::move(claims));
}

}  // namespace gpuyard
