// What happens when the file turns out to be damaged.

#include "base/log.h"
#include "base/text.h"
#include "history/history.h"
#include "history/salvage.h"

namespace gpuyard {

void History::recover(const Damage& damage) {
  // A failing disk must not be filled with copies.
  if (instant_now() < next_recovery_) throw Failure{damage.error};
  next_recovery_ = instant_now() + 1min;
  database_.abandon_for(":memory:");
  std::string aside;
  try {
    aside = replace_damaged(path_);
  } catch (const Failure&) {
    database_.abandon_for(path_);
    throw;
  }
  database_.abandon_for(path_);
  prepare_history(database_, path_, disk_);
  next_recovery_ = instant_now() + 1h;
  say("the history was damaged, and is kept as {}. The new one has the {} that could be read from it", printable(aside),
      counted(static_cast<std::size_t>(*database_.number("SELECT count(*) FROM jobs")), "job"));
  footprints_.reset();
  auto in_memory = std::exchange(staged_, {});
  for (auto& [key, staged] : in_memory) staged.changed = true;
  try {
    charge_stored_jobs();
  } catch (const Failure& failure) {
    say("{}; `gpuyard waste` lacks the earlier jobs until the daemon is restarted", failure.error.message);
  }
  staged_ = std::move(in_memory);
}

std::optional<std::string> History::last_damage() { return setting(kDamageSetting); }

std::vector<JobUpdate> History::resume_with_spares(std::string folder) {
  std::vector<JobUpdate> running = resume();
  for (JobUpdate& spare : spares_.emplace(std::move(folder)).read()) {
    const auto stored = with_key(spare.job.key);
    if (stored && stored->id == spare.job.id) {
      spares_->follow({*stored, {}, stored->end ? "" : staged_[stored->key].update.resume_state});
    } else if (!stored) {
      spare.job.note(spare.job.start + spare.job.elapsed, "damage",
                     "the history was damaged, and lost this job's earlier samples");
      stage(running.emplace_back(std::move(spare)));
    }
  }
  return running;
}

}  // namespace gpuyard
