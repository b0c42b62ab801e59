#pragma once

#include <map>
#include "model/sharing.h"

namespace gpuyard {

/// `[web] private`, `admins` and `[web.leaders]`. docs/reference/security.md says what is hidden.
struct Privacy {
  bool enabled = false;
  std::vector<std::string> admins;
  std::map<std::string, std::vector<std::string>, std::less<>> led_accounts;  // By their leader's name.

  /// A visitor to the pages has a name and no uid.
  [[nodiscard]] bool shows_all_to(std::string_view user, std::optional<Uid> uid = std::nullopt) const;
};

/// Others' GPUs, places in the queue and reservations stay taken, but not by anyone or anything in particular.
void hide_others(NodeStatus& node, std::string_view user);
/// Others' environments go too.
void hide_others(Sharing& sharing, std::string_view user);

}  // namespace gpuyard
