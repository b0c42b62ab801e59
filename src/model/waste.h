#pragma once

#include <map>

#include "model/bill.h"
#include "model/charge.h"

namespace gpuyard {

enum class Grouping { kUser, kPartition, kAccount };

constexpr auto names(Grouping /*unused*/) {
  return std::to_array<Named<Grouping>>(
      {{Grouping::kUser, "user"}, {Grouping::kPartition, "partition"}, {Grouping::kAccount, "account"}});
}

Result<Grouping> parse_grouping(std::string_view text);

struct WasteFilter {
  Grouping by = Grouping::kUser;
  std::optional<std::string> user;
  std::optional<std::string> partition;
  std::optional<WallTime> since;
  std::optional<WallTime> until;
  std::optional<std::string> account;
  std::optional<Viewer> viewer;

  /// By default it ends now, and is 30 days long.
  [[nodiscard]] Result<Period> range(WallTime now) const;
  /// A Job or a Charge.
  [[nodiscard]] bool admits(const auto& job) const {
    return (!user || job.user == *user) && (!partition || job.partition == *partition) &&
           (!account || job.account == *account) && (!viewer || viewer->sees(job));
  }
};

/// What the history knows of a range.
struct WasteSums {
  struct Offender {
    Job job;  // One of its parts.
    bool running = false;
    Tally tally;
  };

  Period range;
  std::map<std::string, Tally, std::less<>> groups;
  std::vector<Offender> worst;                // Most idle time first.
  std::map<std::string, std::string> titles;  // Of causes, by their code.
};

/// As people and programs are told of it. docs/reference/measuring.md explains the fields.
struct WasteReport {
  struct Figures {
    std::int64_t jobs = 0;
    double allocated = 0;  // GPU-hours, as are the next three.
    double used = 0;
    double idle = 0;
    double unmeasured = 0;
    std::optional<double> energy_joules;
    bool simulated = false;
    double failed = 0;  // The allocated GPU-hours of jobs that failed.
    Bill bill;
  };

  struct Group {
    std::optional<std::string> name;
    Figures figures;
  };

  struct Cause {
    std::string code;
    std::string title;
    std::int64_t jobs = 0;
    double gpu_hours = 0;
  };

  struct NamedJob {
    std::string id;
    std::string cluster;
    JobKind kind = JobKind::kEnvironment;
    std::string name;
    std::string user;
    WallTime start;
    std::string url;
    std::optional<ArrayTask> array;
  };

  struct WorstJob {
    NamedJob job;
    bool running = false;
    Figures figures;
    std::optional<std::string> cause;
  };

  struct IdleJob {
    NamedJob job;
    std::size_t idle_gpus = 0;
    std::size_t held_gpus = 0;
    Duration idle{};
    bool simulated = false;
  };

  WallTime since;
  WallTime until;
  Grouping by = Grouping::kUser;
  Figures total;
  std::vector<Group> groups;
  std::vector<Cause> causes;
  std::vector<WorstJob> worst_jobs;
  std::vector<IdleJob> idle_now;
  std::optional<std::string> problem;             // Why nothing is known of now, and the sums lack the newest hours.
  std::optional<std::string> accounting_problem;  // Why the sums may differ from Slurm's.
  std::optional<std::string> currency;
};

}  // namespace gpuyard
