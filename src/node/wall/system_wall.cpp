#include "node/wall/system_wall.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>

#include "api/wall_notice.h"
#include "base/abstract_socket.h"
#include "base/child.h"
#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "base/text_file.h"

namespace gpuyard {
namespace {

/// The kernel reads the table meanwhile, so the order of the writes counts.
template <class Value>
void publish(Value& place, Value value) {
  std::atomic_ref{place}.store(value);
}

std::optional<std::uint32_t> first_ordinary_uid() {
  constexpr std::string_view kKey = "UID_MIN";
  const std::string text = read_text_file("/etc/login.defs").value_or("");
  for (const std::string_view line : split(text, '\n')) {
    if (trim(line).starts_with(kKey)) return to_number<std::uint32_t>(trim(trim(line).substr(kKey.size())));
  }
  return std::nullopt;
}

void add_cgroups_beneath(const std::string& folder, int depth, std::vector<std::uint32_t>& ids) {
  for (const Subfolder& below : depth > 0 ? list_subfolders(folder) : std::vector<Subfolder>{}) {
    ids.push_back(static_cast<std::uint32_t>(below.inode));
    add_cgroups_beneath(folder + "/" + below.name, depth - 1, ids);
  }
}

/// Behind two walls, a card would open only to whoever had booked it from both daemons, which nobody can.
/// The name counts only if it is root's, since anybody can take it.
Result<UniqueFd> claim_cgroup(const std::string& cgroup) {
  constexpr int kFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;
  struct stat folder{};
  ::stat(cgroup.c_str(), &folder);
  const std::string name = fmt::format("gpuyard/wall/{}", folder.st_ino);
  if (UniqueFd claim = listen_on_name(name, kFlags)) return claim;
  const auto other = peer_of(connect_to_name(name, kFlags));
  if (!other || Uid{other->uid} != kRoot) return UniqueFd{};
  return fail(Fault::kRefused, "the daemon with PID {} has a wall on {} already: turn one of the two off", other->pid,
              printable(cgroup));
}

}  // namespace

SystemWall::SystemWall(Setup setup) : handover_(std::move(setup.handover)), facts_{.device_files = setup.device_files} {
  auto given = handover_.take_new();
  if (const auto raised = setup.settings.enabled ? raise(setup.settings, std::move(given)) : Result<>{}; !raised)
    facts_.problem = raised.error().message;
  if (!table_) {
    handover_.replace_earlier(nullptr);
    WallNotice::remove(setup.socket);
    return;
  }
  const WallNotice notice{parent_folder(program_folder()) + "/libexec/gpuyard/shims/for-login", setup.device_files};
  if (const auto written = notice.write(setup.socket); !written) say("{}", written.error().message);
}

Result<> SystemWall::raise(const WallSettings& settings, std::optional<Result<LoadedFilter>> given) try {
  if (own_uid() != kRoot) return fail(Fault::kForbidden, "only root can raise it: run the daemon as root");
  LoadedFilter filter = (given ? std::move(*given) : load_filter(settings.cgroup)).or_throw();
  sole_wall_ = claim_cgroup(filter.cgroup).or_throw();
  void* const address = ::mmap(nullptr, sizeof(FilterTable), PROT_READ | PROT_WRITE, MAP_SHARED, filter.table.get(), 0);
  if (address == MAP_FAILED) return fail_errno("cannot map the filter's table");
  table_ = {static_cast<FilterTable*>(address), [](FilterTable* table) { ::munmap(table, sizeof(FilterTable)); }};
  facts_.cgroup = filter.cgroup;
  // The kernel gives the filter the PIDs of the initial namespace.
  facts_.knows_processes = filter.knows_processes && !in_nested_pid_namespace();
  facts_.first_ordinary_uid = std::max(1U, first_ordinary_uid().value_or(facts_.first_ordinary_uid));
  const auto root = cgroup_v2_root();
  cgroup_root_ = root ? *root : filter.cgroup;
  filter_ = std::move(filter);
  return {};
} catch (const Failure& failure) {
  return failure.error;
}

Result<> SystemWall::hold(const WallPlan& plan, Duration time) {
  if (!table_) return {};
  Result<> written = write(plan);
  const auto until = std::chrono::nanoseconds{(instant_now() + time).time_since_epoch()};
  hold_until(written ? static_cast<std::uint64_t>(until.count()) : 0);
  if (!std::exchange(has_taken_over_, true)) handover_.replace_earlier(&filter_);
  return written;
}

void SystemWall::hold_until(std::uint64_t nanoseconds) { publish(table_->holds_until, nanoseconds); }

/// Nobody whom both the old and the new plan admit is refused in between.
Result<> SystemWall::write(const WallPlan& plan) {
  std::size_t free = 0;
  bool has_room = true;
  for (const WallPass& pass : plan.passes) {
    if (slots_.contains(pass)) continue;
    while (free < FilterTable::kMostPasses && table_->slots[free].count != 0) ++free;
    has_room = free < FilterTable::kMostPasses;
    if (!has_room) break;
    publish(table_->slots[free].first, filter_key(pass.by, pass.minor, pass.ids.first));
    publish(table_->slots[free].count, std::uint64_t{pass.ids.last} - pass.ids.first + 1);
    slots_[pass] = free;
  }
  if (!has_room) hold_until(0);
  for (int minor = 0; minor < kFirstControlMinor; ++minor) {
    std::uint8_t& is_shut = table_->shut[static_cast<std::size_t>(minor)];
    if (const std::uint8_t wanted = plan.shut.contains(minor) ? 1 : 0; is_shut != wanted) publish(is_shut, wanted);
  }
  std::erase_if(slots_, [&](const auto& entry) {
    if (plan.passes.contains(entry.first)) return false;
    publish(table_->slots[entry.second].count, std::uint64_t{0});
    return true;
  });
  if (has_room) return {};
  return fail(Fault::kRefused, "it would need {} passes, and has room for {}: exempt fewer users", plan.passes.size(),
              FilterTable::kMostPasses);
}

std::vector<std::uint32_t> SystemWall::cgroup_ids(const std::string& path) const {
  constexpr int kDeepest = 8;
  const std::string folder = cgroup_root_ + path;
  struct stat found{};
  if (::stat(folder.c_str(), &found) != 0) return {};
  std::vector<std::uint32_t> ids{static_cast<std::uint32_t>(found.st_ino)};
  add_cgroups_beneath(folder, kDeepest, ids);
  return ids;
}

}  // namespace gpuyard
