#pragma once

#include "node/booking/booking_commit.h"
#include "node/enforcement/action.h"

namespace gpuyard {

/// Carries the enforcer's actions out, and records each: on the user's terminals, in the job's report, in the log and
/// the history, and through `notify`.
class Executor {
 public:
  Executor(Host& host, Environments& environments, BookingCommit& commit, Archive& archive)
      : host_(host), environments_(environments), commit_(commit), archive_(archive) {}

  /// Returns why each signal failed that did.
  std::vector<std::string> carry_out(const Actions& actions, const Sharing& sharing, const Snapshot& snapshot);

 private:
  using Terminals = std::set<std::uint32_t>;

  std::vector<std::string> send_signals(const Action& action, const Terminals& terminals);
  [[nodiscard]] Terminals terminals_for(const Action& action, const Sharing& sharing) const;
  void note(const std::string& job_id, const Incident& incident);
  void announce(Incident incident, std::string_view remedy, const Terminals& terminals);

  Host& host_;
  Environments& environments_;
  BookingCommit& commit_;
  Archive& archive_;
};

}  // namespace gpuyard
