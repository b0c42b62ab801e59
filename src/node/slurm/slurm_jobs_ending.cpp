// Ending Slurm jobs, and adding what their Epilogs knew.

#include "jobs/slurm_ending.h"
#include "node/slurm/slurm_jobs.h"
#include "probe/procfs.h"

namespace gpuyard {
namespace {

constexpr std::size_t kMostRemembered = 1000;
// After a long absence there can be thousands, and sampling goes on meanwhile.
constexpr std::size_t kEpilogsAtOnce = 50;

}  // namespace

void SlurmJobs::end_with_machine(SlurmJob job) {
  Job& record = job.live().job();
  record.ending.remark = "the machine restarted";
  // Otherwise its script had ended already.
  if (!(job.state().has_script && job.state().reported)) {
    if (was_just_before_boot(record.start + record.elapsed)) record.ending.state = JobState::kNodeFailure;
    note_unseen_end(record, "the machine has restarted since");
  }
  job.live().end();
  services_.on_end(job.take_update());
}

void SlurmJobs::end(Live::iterator place, const Snapshot& snapshot, bool for_good) {
  Watched& watched = place->second;
  if (!watched.gpus_known) give_gpus(watched, snapshot);
  if (!watched.reader || watched.job.live().overdue(snapshot)) {
    // Its last sample is the last that is known of it, until its Epilog tells more.
    note_unseen_end(watched.job.live().job(), "it ended while the daemon was away");
  } else {
    // The driver's newest reading can still list its processes.
    watched.job.live().sample(snapshot, {}, members_of(watched, snapshot));
  }
  SlurmJob job = std::move(watched.job);
  const Instant last_seen = watched.surveyed == Instant{} ? job.state().started + job.job().elapsed : watched.surveyed;
  live_.erase(place);
  job.live().end();
  services_.on_end(job.take_update());
  if (gone_.size() >= kMostRemembered) {
    gone_.erase(std::ranges::min_element(
        gone_, {}, [](const auto& entry) { return std::pair{!entry.second.for_good, entry.second.when}; }));
  }
  for_good |= !job.may_go_on();
  const std::pair key{job.job().id, job.job().node};
  gone_.insert_or_assign(key, Gone{std::move(job), last_seen, for_good});
}

/// Only the file counts: the request may be an earlier run's that has waited, and has no time in it.
void SlurmJobs::epilog_ran() {
  const Snapshot snapshot = services_.snapshot();
  discover(snapshot, false);
  read_epilogs();
  take_epilogs(snapshot);
}

void SlurmJobs::end_runs(const std::string& id, Instant begun_by, const Snapshot& snapshot) {
  for (auto next = live_.begin(); next != live_.end();) {
    const auto place = next++;
    const SlurmJob& job = place->second.job;
    if (job.job().id != id || job.state().started > begun_by) continue;
    if (place->second.reader && place->second.reader->exists()) sample(place->second, snapshot);
    end(place, snapshot, true);
  }
}

void SlurmJobs::read_epilogs() {
  std::set<std::string> names;
  for (const std::string& name : epilog_records_.names()) {
    names.insert(name);
    if (epilogs_read_.contains(name)) continue;
    if (auto record = epilog_records_.read(name)) epilogs_.push_back({name, std::move(*record)});
  }
  epilogs_read_ = std::move(names);
}

void SlurmJobs::take_epilogs(const Snapshot& snapshot) {
  for (std::size_t taken = 0; taken < kEpilogsAtOnce && !epilogs_.empty(); ++taken) {
    const auto [name, epilog] = epilogs_.front();
    end_runs(epilog.id, epilog.time, snapshot);
    SlurmHistory::Run run;
    for (auto gone = gone_.lower_bound({epilog.id, ""}); gone != gone_.end() && gone->first.first == epilog.id;
         ++gone) {
      const SlurmJob& job = gone->second.job;
      if (job.state().started > epilog.time) continue;
      gone->second.for_good = true;
      if (!epilog.prolog || epilog.prolog->time <= gone->second.when) run.key = job.job().key;
    }
    if (!run.key && epilog.prolog) {
      files_.refresh(snapshot.now, kBetweenReadsOfFiles);
      if (!epilog.prolog->gpus.empty() && (!is_driver_known(snapshot) || files_.is_outdated())) return;
      run.unseen = unseen_job(epilog, snapshot);
    }
    epilogs_.pop_front();
    const auto store = [this, name = name, epilog = epilog, run]() mutable {
      if (run.unseen) run.unseen->user = accounts_.of(run.unseen->uid).user;
      if (run.unseen && epilog.prolog->restarted) history_->mark_earlier_run(*run.unseen);
      history_->add_epilog(epilog, std::move(run), [this, name] { epilog_records_.remove(name); });
    };
    accounts_.when_known(epilog.uid, store);
  }
}

/// It came and went without a sample. When it ran, for whom and on which GPUs is still known.
Job SlurmJobs::unseen_job(const EpilogRecord& epilog, const Snapshot& snapshot) {
  SlurmJob job = new_job(epilog.id, node_, epilog.prolog, std::nullopt, snapshot);
  job.learn(files_.cpus_of(node_));
  if (!snapshot.driver->gpus.empty()) gpus_of(node_, snapshot).give_listed(job, {{}, snapshot});
  Job& record = job.live().job();
  record.elapsed = std::max(Duration{}, epilog.time - job.state().started);
  record.ending = slurm_ending(epilog.exit_code);
  record.note(record.start, kNotMeasuredEvent, "the job was not measured: it began and ended without a sample");
  job.live().end();
  return record;
}

}  // namespace gpuyard
