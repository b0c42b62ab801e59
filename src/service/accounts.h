#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/ids.h"
#include "base/worker.h"
#include "server/event_loop.h"

namespace gpuyard {

struct Account {
  std::string user;
  std::string group;  // The primary one.
  std::vector<std::string> groups;
  std::vector<std::string> group_numbers;
  bool known = false;  // The directory has answered, if only that it has no such user.
};

/// Users' names, looked up off the loop, since a directory server can take minutes to answer.
class Accounts {
 public:
  explicit Accounts(EventLoop loop) : loop_(std::move(loop)) {}

  /// The number stands for the name until that is known.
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
  Worker worker_;
  std::map<Uid, Entry> entries_;
};

}  // namespace gpuyard
