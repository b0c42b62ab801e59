#include "node/wall/filter_handover.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "api/locations.h"
#include "base/child.h"
#include "base/descriptor_message.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "formats/config.h"

namespace gpuyard {
namespace {

constexpr std::string_view kNewFilter = "wall-new";
constexpr std::string_view kFilterInForce = "wall";
constexpr std::size_t kLongestLabel = 1U << 14U;

/// Goes with the descriptors.
struct FilterLabel {
  std::string cgroup;
  bool knows_processes = false;
  std::optional<std::string> problem;
};

void describe(Json& json, FilterLabel& label) {
  json("cgroup", label.cgroup);
  json("knows_processes", label.knows_processes);
  json("problem", label.problem);
}

/// As sd_notify(3) describes it.
bool tell_manager(const std::string& manager, std::string text, std::span<const int> descriptors = {}) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = manager.copy(address.sun_path, sizeof address.sun_path - 1);
  if (manager.starts_with('@')) address.sun_path[0] = '\0';
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length);
  const UniqueFd socket{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  return ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0 &&
         send_message(socket.get(), std::move(text), descriptors);
}

void remove_from_store(const std::string& manager, std::string_view name) {
  tell_manager(manager, fmt::format("FDSTOREREMOVE=1\nFDNAME={}", name));
}

/// A datagram socket, since systemd drops one that hangs up.
Result<> put_in_store(const std::string& manager, std::string_view name, const FilterLabel& label,
                      std::span<const int> descriptors) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return fail_errno("cannot make a socket");
  const UniqueFd sending{ends[0]};
  const UniqueFd kept{ends[1]};
  if (send_message(sending.get(), to_json(label), descriptors) &&
      tell_manager(manager, fmt::format("FDSTORE=1\nFDNAME={}", name), std::array{kept.get()}))
    return {};
  return fail_errno("cannot leave the wall's filter with systemd");
}

Result<> put_in_store(const std::string& manager, std::string_view name, const LoadedFilter& filter) {
  return put_in_store(manager, name, {filter.cgroup, filter.knows_processes},
                      std::array{filter.link.get(), filter.table.get()});
}

}  // namespace

int wall_loader_main(std::span<const std::string> words) {
  const auto manager = environment_variable("NOTIFY_SOCKET");
  // The daemon tells of a mistake in the file.
  const auto config = load_table(words.empty() ? system_locations().config : words.front(), "wall");
  if (!manager || !config || !config->wall.enabled) return 0;
  // One is left if the last daemon ended before it took it.
  remove_from_store(*manager, kNewFilter);
  const auto filter = load_filter(config->wall.cgroup);
  const Result<> stored = filter ? put_in_store(*manager, kNewFilter, *filter)
                                 : put_in_store(*manager, kNewFilter, {.problem = filter.error().message}, {});
  if (!stored) say("{}", stored.error().message);
  return stored ? 0 : 1;
}

FilterHandover::FilterHandover() : manager_(environment_variable("NOTIFY_SOCKET")) {
  if (environment_variable("LISTEN_PID") == std::to_string(::getpid())) {
    const std::string names = environment_variable("LISTEN_FDNAMES").value_or("");
    int descriptor = kFirstPassedFd;
    for (const std::string_view name : split(names, ':')) {
      if (name == kNewFilter) new_ = UniqueFd{descriptor};
      if (name == kFilterInForce) earlier_ = UniqueFd{descriptor};
      ::fcntl(descriptor++, F_SETFD, FD_CLOEXEC);
    }
  }
  for (const char* name : {"NOTIFY_SOCKET", "LISTEN_PID", "LISTEN_FDS", "LISTEN_FDNAMES"}) change_variable(name);
}

std::optional<Result<LoadedFilter>> FilterHandover::take_new() {
  if (!new_) return std::nullopt;
  auto message = receive_message(std::exchange(new_, {}).get(), kLongestLabel);
  if (manager_) remove_from_store(*manager_, kNewFilter);
  if (!message) return std::nullopt;
  const auto label = from_json<FilterLabel>(message->text);
  if (message->descriptors.size() != 2)
    return Error{.message = label.problem.value_or("its filter was lost on the way")};
  return LoadedFilter{std::move(message->descriptors[0]), std::move(message->descriptors[1]), label.cgroup,
                      label.knows_processes};
}

void FilterHandover::replace_earlier(const LoadedFilter* own) {
  const UniqueFd earlier = std::exchange(earlier_, {});
  if (earlier) receive_message(earlier.get(), kLongestLabel);
  if (!manager_) return;
  if (earlier) remove_from_store(*manager_, kFilterInForce);
  if (const auto stored = own != nullptr ? put_in_store(*manager_, kFilterInForce, *own) : Result<>{}; !stored)
    say("{}, so a restart will open the wall for a moment", stored.error().message);
}

}  // namespace gpuyard
