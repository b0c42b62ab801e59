#include "probe/threads.h"

#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "probe/procfs.h"

namespace gpuyard {
namespace {

bool names_any(std::string_view wchan, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return wchan.find(part) != std::string_view::npos; });
}

MainThread::State state_of(char state, std::string_view wchan) {
  using enum MainThread::State;
  if (state == 'R') return kRunning;
  // NVIDIA's locks, a process's memory lock and vfork are waited for in state D too.
  if (state == 'D')
    return names_any(wchan, {"os_acquire", "nv_", "_nv0", "uvm", "rwsem", "mmap", "kernel_clone", "do_fork"})
               ? kAsleep
               : kBlockedOnIo;
  if (wchan.empty()) return kAsleep;
  // FUSE, Lustre, GPFS, BeeGFS, Ceph and NFS can wait in state S.
  const bool is_storage = names_any(wchan, {"request_wait_answer", "fuse_", "cl_sync_io", "ptlrpc", "ldlm_", "osc_",
                                            "cxiWait", "beegfs", "ceph_", "rpc_wait", "nfs_", "nfs4_"});
  return is_storage ? kBlockedOnIo : kAsleep;
}

/// The kernel writes a space in a path as `\040`.
std::string unescaped_path(std::string_view text) {
  std::string path;
  while (!text.empty()) {
    unsigned code = 0;
    const bool is_escape = text.size() >= 4 && text[0] == '\\' &&
                           std::from_chars(text.begin() + 1, text.begin() + 4, code, 8).ptr == text.begin() + 4;
    path += is_escape ? static_cast<char>(code) : text.front();
    text.remove_prefix(is_escape ? 4 : 1);
  }
  return path;
}

}  // namespace

std::optional<MainThread> parse_main_thread(std::string_view schedstat, char state, std::string_view wchan) {
  const std::size_t first = schedstat.find(' ');
  if (first == std::string_view::npos) return std::nullopt;
  const auto ran = to_number<std::uint64_t>(schedstat.substr(0, first));
  const auto waited = to_number<std::uint64_t>(schedstat.substr(first + 1, schedstat.find(' ', first + 1) - first - 1));
  // A kernel that keeps no such times writes zeros.
  if (!ran || !waited || *ran == 0) return std::nullopt;
  return MainThread{static_cast<double>(*ran) / 1e9, static_cast<double>(*waited) / 1e9, state_of(state, wchan)};
}

std::map<int, double> parse_idle_times(std::string_view stat) {
  std::map<int, double> idle;
  for (const std::string_view line : split(stat, '\n')) {
    if (!line.starts_with("cpu")) break;
    const auto fields = split(line, ' ');  // The name, then user, nice, system, idle and iowait.
    const auto core = to_number<int>(fields[0].substr(3));
    if (!core || fields.size() < 6) continue;
    idle[*core] =
        (to_number<double>(fields[4]).value_or(0) + to_number<double>(fields[5]).value_or(0)) * to_seconds(kClockTick);
  }
  return idle;
}

std::vector<int> cores_of(std::span<const Pid> processes) {
  cpu_set_t all{};
  for (const Pid pid : processes) {
    cpu_set_t own{};
    if (::sched_getaffinity(raw(pid), sizeof own, &own) == 0) CPU_OR(&all, &all, &own);
  }
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &all)) cores.push_back(core);
  }
  return cores;
}

std::optional<Mount> find_mount(std::string_view mountinfo, std::uint64_t id) {
  constexpr std::size_t kLongestName = 200;
  const std::string start = fmt::format("{} ", id);
  for (const std::string_view line : split(mountinfo, '\n')) {
    if (!line.starts_with(start)) continue;
    const auto fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 2) return std::nullopt;
    return Mount{valid_utf8(unescaped_path(fields[4]), kLongestName), valid_utf8(dash[1], kLongestName)};
  }
  return std::nullopt;
}

std::optional<Mount> read_blocking_mount(Pid pid) {
  constexpr auto kCallsOnAFile = std::to_array<long>(
      {SYS_read, SYS_pread64, SYS_readv, SYS_preadv, SYS_preadv2, SYS_write, SYS_pwrite64, SYS_writev, SYS_pwritev,
       SYS_pwritev2, SYS_fsync, SYS_fdatasync, SYS_getdents64, SYS_fstat, SYS_ftruncate, SYS_sendfile});
  const std::string call = read_file(proc_path(pid, "syscall")).value_or("");
  const auto words = split(call, ' ');
  if (words.size() < 2 || !words[1].starts_with("0x") ||
      std::ranges::count(kCallsOnAFile, to_number<long>(words[0]).value_or(-1)) == 0)
    return std::nullopt;
  int fd = -1;
  std::from_chars(words[1].begin() + 2, words[1].end(), fd, 16);
  const auto id = number_after(read_file(proc_path(pid, fmt::format("fdinfo/{}", fd))).value_or(""), "mnt_id:");
  return id ? find_mount(read_file(proc_path(pid, "mountinfo")).value_or(""), *id) : std::nullopt;
}

}  // namespace gpuyard
