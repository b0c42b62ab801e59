#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/ids.h"
#include "base/time.h"

// The wall keeps users from the device files of the cards that they have not booked. docs/reference/security.md has its
// rules.

namespace gpuyard {

struct WallSettings {
  bool enabled = false;
  bool awaits_restart = false;  // A reload has found it turned on.
  std::optional<std::string> cgroup;
  Duration open_after = 2min;  // Without a word from the daemon.
};

/// Both ends are included.
struct IdRange {
  std::uint32_t first = 0;
  std::uint32_t last = 0;

  static IdRange of(std::uint32_t id) { return {id, id}; }
  friend auto operator<=>(const IdRange&, const IdRange&) = default;
};

/// Lets some processes open a card that is shut.
struct WallPass {
  enum class By { kUser, kProcess, kCgroup };

  By by = By::kUser;
  IdRange ids;
  std::optional<int> minor;  // Of the card's device file. Only a user's pass can be for every card.

  friend auto operator<=>(const WallPass&, const WallPass&) = default;
};

struct WallPlan {
  std::set<int> shut;  // By minor.
  std::set<WallPass> passes;

  bool operator==(const WallPlan&) const = default;
};

/// What the daemon means the wall to do, for `doctor` to try.
struct WallStatus {
  struct Card {
    int index = 0;
    std::string file;
    std::optional<std::string> open_because;
    std::vector<Uid> admitted;  // Of `users`.
  };

  bool enabled = false;
  std::optional<std::string> problem;  // Why it keeps nobody out, and what to do about that.
  bool yields_to_slurm = false;        // That problem is no fault.
  std::string cgroup;
  std::vector<Uid> users;  // The asker; or for root, a stranger and then the holders.
  std::vector<Card> cards;
  std::vector<std::string> earlier_jobs;  // Whose owners may also open the cards before theirs.
};

}  // namespace gpuyard
