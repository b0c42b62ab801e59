#pragma once

#include <functional>
#include <map>

#include "history/schema.h"
#include "history/spares.h"
#include "model/enforcement.h"
#include "model/job.h"
#include "model/retention.h"
#include "model/waste.h"

namespace gpuyard {

class Ledger;

struct JobPage {
  std::vector<Job> jobs;  // One part of each.
  std::optional<std::string> next;
};

/// Every job, past and running. Updates gather in memory, where reads already see them, and reach the disk in batches.
/// For one thread. Every failure throws Failure.
class History {
 public:
  using Judge = std::function<std::vector<Finding>(const JobPart&)>;

  History(const std::string& path, Disk disk, Judge judge);

  /// The jobs that were running at the last commit of an earlier daemon.
  std::vector<JobUpdate> resume();
  /// The same, with the environments that the file has lost. From now on they have spares in `folder`.
  std::vector<JobUpdate> resume_with_spares(std::string folder);
  /// The number of the newest environment that has had a spare.
  [[nodiscard]] std::int64_t last_spare() const { return spares_ ? spares_->last_number() : 0; }
  /// Sets the file aside, and goes on with a new one that has all that could be read, and all that is staged.
  void recover(const Damage& damage);
  /// When that last happened.
  std::optional<std::string> last_damage();
  /// No job has ever had a higher key.
  JobKey highest_key();

  void stage(JobUpdate update);
  /// For a change that its owner asked for, which its spare must have too.
  void stage_booking(JobUpdate update);
  /// With its samples in place of the job's whole series.
  void restage(JobUpdate update);
  /// Newer figures of a running job, and a row to follow its series, which need not reach the disk.
  void refresh(Job job, std::optional<Row> provisional);

  /// What a commit survives once it has returned. Waiting for the disk can take seconds on a busy one.
  enum class Outlasting { kTheDaemon, kThePower };

  /// If it throws, all stays staged for the next try.
  void commit(Outlasting outlasting = Outlasting::kThePower);
  /// Deletes a bounded amount of what is past its age or over the size cap: series first, then whole jobs. Over the
  /// cap, it takes from the user who has the most. True if there is more to delete.
  bool prune(const Retention& retention, WallTime now);
  /// The time to prune by. It follows a clock that has leapt ahead only slowly, since that may be a mistake.
  WallTime trusted_time(WallTime now, Instant steady_now);

  JobPage list(const JobFilter& filter);
  std::optional<Job> find(const JobChoice& choice);
  std::optional<Job> with_key(JobKey key);
  /// The stored part with this one's cluster, id and node, that started in the same second.
  std::optional<Job> same_part(const Job& job);
  /// Of all runs.
  std::vector<Job> parts_named(std::string_view cluster, std::string_view id);
  std::optional<WallTime> earliest_start();
  /// The job's parts on all nodes, without their series. The first has the findings of the whole.
  std::vector<JobPart> parts_of(Job job);
  /// False once any has been pruned.
  bool add_series(std::span<JobPart> parts);
  /// The newest run of each task of `task`'s array that is its owner's, with its findings.
  void visit_array(const Job& task, const std::function<void(std::span<const JobPart>)>& visit);
  /// Gives the job findings, if it has none stored. Those of a running job may leave out its last `slack`.
  void add_findings(Job& job, Duration slack = {});
  /// Nothing once it has been pruned.
  std::optional<Series> series(const Job& job);
  std::vector<Owner> owners();
  /// Of ended and running jobs alike. The filter's own times are not read.
  WasteSums waste(const WasteFilter& filter, Period range);

  /// Written at once, to outlast the daemon.
  void record(const Incident& incident);
  /// The newest ones, of one user or of all, oldest first.
  std::vector<Incident> incidents(std::optional<Uid> user, int limit);

  std::optional<std::string> setting(std::string_view name);
  /// Written with the next commit.
  void stage_setting(const std::string& name, const std::string& value) { staged_settings_[name] = value; }

 private:
  struct Staged {
    JobUpdate update;
    bool changed = false;
    bool replaces_series = false;
    std::optional<Row> provisional;
    std::optional<Duration> judged_at;  // The age of the job that `findings` are of.
    std::vector<Finding> findings;
  };

  void write(const JobUpdate& update, Ledger& ledger);
  void write_columns(const Job& job);
  Series stored_series(JobKey job);
  void replace_series(JobKey job, const Series& rows);
  void drop_series(JobKey job);
  Job read_job(const Query& row);
  std::vector<JobKey> keys_of_parts(const Job& job);
  bool is_listed_as_another(const Job& job, const JobFilter& filter);
  PartCharge charge_of(Ledger& ledger, const Job& job, const Series& rows);
  void charge_stored_jobs();
  bool prune_incidents(const Retention& retention, WallTime now, int count);
  std::size_t prune_oldest(bool has_series, WallTime ended_before, int count,
                           const std::optional<std::string>& user = {});
  bool prune_largest_user(int count);
  std::int64_t footprint_of(JobKey job);
  void transaction(const std::function<void()>& work);
  void write_staged();

  struct Trust {
    WallTime time;
    Instant at;
    Instant saved;
  };

  std::string path_;
  Disk disk_;
  Database database_;
  Judge judge_;
  std::map<JobKey, Staged> staged_;  // Every running job, and those whose end is not on disk yet.
  std::map<std::string, std::string> staged_settings_;
  std::optional<Spares> spares_;
  Instant next_recovery_;
  std::optional<Trust> trust_;
  std::optional<std::map<std::string, std::int64_t>> footprints_;  // Bytes by user, from when the cap is first reached.
};

}  // namespace gpuyard
