#include "node/enforcement/exemptions.h"

namespace gpuyard {

Exemptions::Exemptions(const Host& host, const Users& users, const Policy& policy)
    : host_(host), users_(users), policy_(policy), thread_(host.loop()) {
  std::ranges::copy_if(policy.exempt_programs, std::back_inserter(links_),
                       [](const std::string& program) { return program.starts_with('/'); });
  files_.insert(links_.begin(), links_.end());
  follow_links();
}

void Exemptions::follow_links() {
  if (links_.empty() || thread_.backlog() > 0) return;
  const auto follow_all = [reader = host_.processes(), links = links_] {
    std::vector<std::string> targets;
    targets.reserve(links.size());
    for (const std::string& link : links) targets.push_back(reader->follow_links(link).value_or(link));
    return targets;
  };
  thread_.run(follow_all, [this, ticks = host_.processes()->ticks()](const std::vector<std::string>& targets) {
    files_.insert(targets.begin(), targets.end());
    followed_at_ticks_ = ticks;
  });
}

bool Exemptions::spares_user(Uid user) const {
  if (policy_.exempt_users.empty() && policy_.exempt_groups.empty()) return false;
  const Account& account = users_.account_of(user);
  const auto is_user = [&](const std::string& name) {
    return name == account.user || name == std::to_string(raw(user));
  };
  const auto is_group = [&](const std::string& name) {
    return std::ranges::count(account.groups, name) + std::ranges::count(account.group_numbers, name) > 0;
  };
  return !account.known || std::ranges::any_of(policy_.exempt_users, is_user) ||
         std::ranges::any_of(policy_.exempt_groups, is_group);
}

/// A path is compared with the file that the process runs, and a bare name with what the process calls itself.
bool Exemptions::spares_program(const GpuUse& use) const {
  constexpr std::size_t kLongestProcessName = 15;
  const auto is_its_name = [&](const std::string& program) {
    return !program.starts_with('/') && use.name == program.substr(0, kLongestProcessName);
  };
  if (std::ranges::any_of(policy_.exempt_programs, is_its_name)) return true;
  if (links_.empty()) return false;
  // It may have been started by a link that has moved since the last look.
  if (followed_at_ticks_ < use.process.start_ticks) return true;
  // An upgrade replaces the file under a running program.
  constexpr std::string_view kDeleted = " (deleted)";
  std::string file = host_.processes()->program(use.process.pid);
  if (file.ends_with(kDeleted)) file.resize(file.size() - kDeleted.size());
  return files_.contains(file);
}

}  // namespace gpuyard
