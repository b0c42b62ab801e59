#pragma once

#include "api/enforcement_messages.h"
#include "node/enforcement/notifier.h"
#include "node/enforcement/terminals.h"
#include "service/accounts.h"
#include "share/deadlines.h"
#include "share/escalation.h"
#include "share/rules.h"

namespace gpuyard {

/// Acts on what the rules find: warns, signals, takes bookings back, and records all of it.
class Enforcer {
 public:
  /// What it needs of the daemon.
  struct Services {
    /// Whether there is any environment, or any process on a GPU.
    std::function<bool()> anything_to_watch;
    std::function<Sharing()> sharing;
    std::function<const Account&(Uid)> account;
    std::function<std::optional<Quota>(Uid)> quota;
    std::function<std::vector<ProcessId>(const std::string& job)> members;
    std::function<void(const std::string& job, std::string_view kind, std::string text)> note;
    std::function<void(const std::string& job, const std::string& uuid)> take_back;
    std::function<void(const std::string& job, std::string remark)> release;
    std::function<void(const Incident&)> record;
  };

  Enforcer(Policy policy, bool personal, Services services);

  /// After each sample.
  void patrol();
  /// Once a second, for what cannot wait for a sample: `--time`, SIGKILL and the `notify` command.
  void keep_time();
  /// An environment may have been given a `--time`.
  void expect_deadline() { has_deadlines_ = true; }

  Enforced enforce(Uid caller, const EnforceRequest& request);
  Enforced execute(Uid caller, const ExecuteRequest& request);
  /// Whether the user is exempt, or may turn out to be.
  bool spares(Uid user);

 private:
  /// A process that has had SIGTERM.
  struct Dying {
    Offender offender;
    Incident cause;
    std::optional<Instant> kill_at;  // Absent once there is nothing more to send.
  };

  Rulebook rulebook();
  void follow_exempt_links();
  void warn(const Sharing& sharing, const Breach& breach);
  void tell_holder(const Sharing& sharing, const Breach& breach, const HeldGpu& holder);
  /// These two return what failed.
  std::vector<std::string> stop(const Sharing& sharing, const Breach& breach, bool with_signals = true);
  std::vector<std::string> send(const Sharing& sharing, std::span<const Offender> processes, int signal,
                                const Incident& cause);
  void follow_up(const Sharing& sharing, Instant now);
  void announce(const Sharing& sharing, Incident incident, std::string_view remedy = "", Terminals terminals = {});

  void watch_deadlines(const Sharing& sharing, Instant now);
  void end_on_time(const Sharing& sharing, const EnvironmentStatus& environment, Deadlines::Step::Kind stage);
  std::map<ProcessId, std::string> started_by(const Sharing& sharing, const EnvironmentStatus& run);
  std::vector<Offender> working_members(const Sharing& sharing, const EnvironmentStatus& environment);

  void carry_out(const Sharing& sharing, Enforced& enforced, Uid caller, bool with_signals);

  Policy policy_;
  bool personal_;
  Services services_;
  Duration time_to_die_;
  Escalation escalation_;
  Deadlines deadlines_;
  Notifier notifier_;
  std::set<std::string> exempt_programs_;  // As the admin wrote them, and where their links lead.
  std::map<ProcessId, Dying> dying_;
  bool has_deadlines_ = false;
  Instant last_look_;
};

/// Its time is now, and its action still to be set.
Incident incident_of(const Breach& breach);

}  // namespace gpuyard
