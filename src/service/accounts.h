#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/ids.h"
#include "model/wall.h"
#include "server/background.h"

namespace gpuyard {

struct Account {
  std::string user;
  std::string group;  // The primary one.
  std::vector<std::string> groups;
  std::vector<std::string> group_numbers;
  std::vector<IdRange> subordinate_uids;  // Of the user's rootless containers.
  bool known = false;                     // The directory has answered, if only that it has no such user.
};

/// Asks the system's user database. Nothing if that fails. Its buffers are shared, so only one thread may call this.
std::optional<Account> look_up_account(Uid uid);

/// Users and groups, each by name or by number.
struct Roll {
  std::vector<std::string> users;
  std::vector<std::string> groups;
  bool operator==(const Roll&) const = default;
};

/// Those users, and the members of those groups. A name that nobody has is passed over. It can take minutes,
/// and so has another thread.
std::optional<std::vector<Uid>> look_up_roll(const Roll& roll);

/// The ranges that the text of /etc/subuid gives to a user.
std::vector<IdRange> subordinate_uids_in(std::string_view text, std::string_view user, Uid uid);

/// Users' names, looked up off the loop, since a directory server can take minutes to answer.
class Accounts {
 public:
  using Directory = std::function<std::optional<Account>(Uid)>;

  using Lister = std::function<std::optional<std::vector<Uid>>(const Roll&)>;

  explicit Accounts(const EventLoop& loop, Directory directory = look_up_account, Lister lister = look_up_roll)
      : loop_(loop),
        directory_(std::move(directory)),
        lister_(std::move(lister)),
        thread_(loop),
        listing_thread_(loop) {}

  /// Starts a look-up if one is due, and never waits for it. The number stands for the name until that is known.
  const Account& of(Uid uid) { return entry(uid).account; }
  /// Runs `task` once the name is known, or has taken too long.
  void when_known(Uid uid, EventLoop::Task task);
  /// Gives nothing if the directory fails.
  void list(Roll roll, std::function<void(const std::optional<std::vector<Uid>>&)> done) {
    listing_thread_.run([lister = lister_, roll = std::move(roll)] { return lister(roll); }, std::move(done));
  }

 private:
  struct Entry {
    Account account;
    bool awaited = true;
    std::optional<Instant> found;  // Absent during a look-up.
    std::vector<EventLoop::Task> waiting;
  };

  Entry& entry(Uid uid);
  void stop_waiting(Uid uid);

  EventLoop loop_;
  Directory directory_;
  Lister lister_;
  Background thread_;
  Background listing_thread_;
  std::map<Uid, Entry> entries_;
};

}  // namespace gpuyard
