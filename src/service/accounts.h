#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/ids.h"
#include "server/background.h"

namespace gpuyard {

struct Account {
  std::string user;
  std::string group;  // The primary one.
  std::vector<std::string> groups;
  std::vector<std::string> group_numbers;
  bool known = false;  // The directory has answered, if only that it has no such user.
};

/// Asks the system's user database. Nothing if that fails. Its buffers are shared, so only one thread may call this.
std::optional<Account> look_up_account(Uid uid);

/// Users' names, looked up off the loop, since a directory server can take minutes to answer.
class Accounts {
 public:
  using Directory = std::function<std::optional<Account>(Uid)>;

  explicit Accounts(const EventLoop& loop, Directory directory = look_up_account)
      : loop_(loop), directory_(std::move(directory)), thread_(loop) {}

  /// Starts a look-up if one is due, and never waits for it. The number stands for the name until that is known.
  const Account& of(Uid uid) { return entry(uid).account; }
  /// Runs `task` once the name is known, or has taken too long.
  void when_known(Uid uid, EventLoop::Task task);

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
  Background thread_;
  std::map<Uid, Entry> entries_;
};

}  // namespace gpuyard
