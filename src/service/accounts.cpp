#include "service/accounts.h"

#include <grp.h>
#include <pwd.h>

#include "base/text.h"
#include "base/text_file.h"

namespace gpuyard {
namespace {

constexpr Duration kPatience = 300ms;
constexpr Duration kFreshness = 10min;

std::vector<IdRange> subordinate_uids_of(std::string_view user, Uid uid) {
  constexpr std::size_t kLongestFile = 16U << 20U;
  return subordinate_uids_in(read_text_file("/etc/subuid", kLongestFile).value_or(""), user, uid);
}

/// For calls such as getpwnam_r. Nothing if the directory fails, and false if it has no such entry.
template <class Key, class Entry>
std::optional<bool> find_entry(int (*call)(Key, Entry*, char*, std::size_t, Entry**), std::type_identity_t<Key> key,
                               Entry& entry, std::vector<char>& buffer) {
  Entry* found = nullptr;
  int error = 0;
  while ((error = call(key, &entry, buffer.data(), buffer.size(), &found)) == ERANGE) buffer.resize(2 * buffer.size());
  return error == 0 || error == ENOENT ? std::optional{found != nullptr} : std::nullopt;
}

/// A group's entry leaves out those whose primary group it is.
void add_primary_members(const std::set<gid_t>& groups, std::vector<Uid>& uids) {
  ::setpwent();
  while (const passwd* user = ::getpwent()) {
    if (groups.contains(user->pw_gid)) uids.push_back(Uid{user->pw_uid});
  }
  ::endpwent();
}

}  // namespace

std::vector<IdRange> subordinate_uids_in(std::string_view text, std::string_view user, Uid uid) {
  std::vector<IdRange> ranges;
  const std::string number = std::to_string(raw(uid));
  for (const std::string_view line : split(text, '\n')) {
    const auto fields = split(trim(line), ':');
    if (fields.size() != 3 || (fields[0] != user && fields[0] != number)) continue;
    const auto first = to_number<std::uint32_t>(fields[1]);
    const auto count = to_number<std::uint32_t>(fields[2]);
    if (first && count && *count > 0) ranges.push_back({*first, *first + std::min(*count - 1, UINT32_MAX - *first)});
  }
  return ranges;
}

std::optional<std::vector<Uid>> look_up_roll(const Roll& roll) {
  std::vector<std::string> names = roll.users;
  std::set<gid_t> groups;
  std::vector<char> buffer(4096);
  for (const std::string& name : roll.groups) {
    const auto number = to_number<gid_t>(name);
    group entry{};
    const auto found = number ? find_entry(::getgrgid_r, *number, entry, buffer)
                              : find_entry(::getgrnam_r, name.c_str(), entry, buffer);
    if (!found) return std::nullopt;
    if (number) groups.insert(*number);
    if (!*found) continue;
    groups.insert(entry.gr_gid);
    for (char* const* member = entry.gr_mem; *member != nullptr; ++member) names.emplace_back(*member);
  }
  std::vector<Uid> uids;
  for (const std::string& name : names) {
    passwd entry{};
    const auto number = to_number<std::uint32_t>(name);
    const auto found = number ? true : find_entry(::getpwnam_r, name.c_str(), entry, buffer);
    if (!found) return std::nullopt;
    if (*found) uids.push_back(Uid{number.value_or(entry.pw_uid)});
  }
  if (!groups.empty()) add_primary_members(groups, uids);
  return uids;
}

std::optional<Account> look_up_account(Uid uid) {
  errno = 0;
  const passwd* user = ::getpwuid(raw(uid));
  if (user == nullptr && errno != 0 && errno != ENOENT) return std::nullopt;
  if (user == nullptr)
    return Account{.user = std::to_string(raw(uid)), .subordinate_uids = subordinate_uids_of("", uid), .known = true};
  Account account{.user = valid_utf8(user->pw_name), .known = true};
  const gid_t primary = user->pw_gid;
  const std::string name = user->pw_name;
  account.subordinate_uids = subordinate_uids_of(name, uid);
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
