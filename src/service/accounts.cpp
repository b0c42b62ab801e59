#include "service/accounts.h"

#include <grp.h>
#include <pwd.h>

#include "base/text.h"

namespace gpuyard {
namespace {

constexpr Duration kPatience = 300ms;
constexpr Duration kFreshness = 10min;

}  // namespace

std::optional<Account> look_up_account(Uid uid) {
  errno = 0;
  const passwd* user = ::getpwuid(raw(uid));
  const bool no_such_user = errno == 0 || errno == ENOENT;
  if (user == nullptr)
    return no_such_user ? std::optional{Account{.user = std::to_string(raw(uid)), .known = true}} : std::nullopt;
  Account account{.user = valid_utf8(user->pw_name), .known = true};
  const gid_t primary = user->pw_gid;
  const std::string name = user->pw_name;
  std::vector<gid_t> ids(64);
  int count = static_cast<int>(ids.size());
  while (::getgrouplist(name.c_str(), primary, ids.data(), &count) < 0) ids.resize(static_cast<std::size_t>(count));
  for (const gid_t id : std::span{ids}.first(static_cast<std::size_t>(count))) {
    const group* found = ::getgrgid(id);
    account.groups.push_back(found == nullptr ? std::to_string(id) : valid_utf8(found->gr_name));
    account.group_numbers.push_back(std::to_string(id));
    if (id == primary) account.group = account.groups.back();
  }
  return account;
}

Accounts::Entry& Accounts::entry(Uid uid) {
  const auto [place, is_new] = entries_.try_emplace(uid);
  Entry& known = place->second;
  if (is_new) {
    known.account.user = std::to_string(raw(uid));
    loop_.after(kPatience, [this, uid] { stop_waiting(uid); });
  } else if (!known.found || loop_.now() - *known.found < kFreshness) {
    return known;
  }
  known.found.reset();
  thread_.run([directory = directory_, uid] { return directory(uid); },
              [this, uid](const std::optional<Account>& account) {
                // A directory that is down can deny a user whom it knew.
                if (account && (!account->groups.empty() || !entries_[uid].account.known))
                  entries_[uid].account = *account;
                entries_[uid].found = loop_.now();
                stop_waiting(uid);
              });
  return known;
}

void Accounts::when_known(Uid uid, EventLoop::Task task) {
  Entry& known = entry(uid);
  if (!known.awaited) return task();
  known.waiting.push_back(std::move(task));
}

void Accounts::stop_waiting(Uid uid) {
  entries_[uid].awaited = false;
  for (EventLoop::Task& task : std::exchange(entries_[uid].waiting, {})) loop_.post(std::move(task));
}

}  // namespace gpuyard
