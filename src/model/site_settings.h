#pragma once

#include <optional>
#include <vector>

#include "base/json.h"

namespace gpuyard {

/// `[accounting]`
struct AccountingSettings {
  bool enabled = true;
  Duration interval = 1min;
  std::vector<std::string> clusters;  // Empty: that of this machine's slurm.conf.
};

/// `[idle_jobs]`. docs/reference/configuration.md explains each key.
struct IdleJobSettings {
  enum class Action { kOff, kWarn, kCancel };

  Action action = Action::kOff;
  Duration warn_after = 1h;
  Duration cancel_after = 2h;
  bool dry_run = false;
  std::vector<std::string> exempt_users;
  std::vector<std::string> exempt_accounts;
  std::vector<std::string> exempt_partitions;
  std::vector<std::string> exempt_qos;
};

constexpr auto names(IdleJobSettings::Action /*unused*/) {
  using enum IdleJobSettings::Action;
  return std::to_array<Named<IdleJobSettings::Action>>({{kOff, "off"}, {kWarn, "warn"}, {kCancel, "cancel"}});
}

/// `[mail]`. docs/reference/configuration.md explains each key.
struct MailSettings {
  std::string program = "mail";
  std::optional<std::string> smtp;
  std::optional<std::string> from;
  std::optional<std::string> domain;
  bool operator==(const MailSettings&) const = default;
};

}  // namespace gpuyard
