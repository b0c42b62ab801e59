#pragma once

#include "node/enforcement/terminations.h"
#include "node/environments/environments.h"
#include "share/deadlines.h"

namespace gpuyard {

/// Ends jobs whose `--time` is over. Their owner asked for that, so no setting and no exemption bears on it.
class TimeLimits {
 public:
  TimeLimits(const Host& host, const Environments& environments, Terminations& terminations)
      : host_(host), environments_(environments), terminations_(terminations), deadlines_(terminations.grace()) {}

  void patrol(const Sharing& sharing, Instant now, Actions& actions);

 private:
  void end(const Sharing& sharing, const EnvironmentStatus& environment, Deadlines::Step::Kind stage, Instant now,
           Actions& actions);
  [[nodiscard]] std::vector<Offender> processes_to_stop(const Sharing& sharing,
                                                        const EnvironmentStatus& environment) const;
  [[nodiscard]] std::vector<const Environment*> family_of(const Environment& run) const;
  [[nodiscard]] std::map<ProcessId, std::string> in_session_of_command(const Environment& run) const;

  const Host& host_;
  const Environments& environments_;
  Terminations& terminations_;
  Deadlines deadlines_;
};

}  // namespace gpuyard
