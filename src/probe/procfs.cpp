#include "probe/procfs.h"

#include <unistd.h>

#include <ctime>

#include "base/text.h"

namespace gpuyard {

std::string proc_path(Pid pid, std::string_view file) { return fmt::format("/proc/{}/{}", raw(pid), file); }

std::optional<ProcessStat> parse_stat(std::string_view text) {
  constexpr std::uint64_t kForkedWithoutExec = 0x40;
  // The name is the process's own choice, brackets and spaces included.
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(')');
  if (close == std::string_view::npos || open > close) return std::nullopt;
  std::array<std::string_view, 29> fields;  // Numbered as in proc(5).
  std::string_view rest = text.substr(close + 1);
  for (std::string_view& field : std::span{fields}.subspan(3)) {
    if (rest.size() < 2) break;
    field = rest.substr(1, rest.find(' ', 1) - 1);
    rest.remove_prefix(field.size() + 1);
  }
  if (fields[24].empty()) return std::nullopt;
  const auto number = [&](std::size_t field) { return to_number<std::uint64_t>(fields.at(field)).value_or(0); };
  return ProcessStat{.name = std::string{text.substr(open + 1, close - open - 1)},
                     .state = fields[3].empty() ? '?' : fields[3].front(),
                     .parent = Pid{static_cast<std::int32_t>(number(4))},
                     .group = Pid{static_cast<std::int32_t>(number(5))},
                     .session = Pid{static_cast<std::int32_t>(number(6))},
                     .terminal = static_cast<std::uint32_t>(number(7)),
                     .forked = (number(9) & kForkedWithoutExec) != 0,
                     .minor_faults = number(10),
                     .own_ticks = number(14) + number(15),
                     .children_ticks = number(16) + number(17),
                     .threads = number(20),
                     .start_ticks = number(22),
                     .resident_pages = number(24),
                     .stack_address = number(28)};
}

std::optional<ProcessStat> read_stat(Pid pid) {
  const auto text = read_file(proc_path(pid, "stat"));
  return text ? parse_stat(*text) : std::nullopt;
}

std::optional<Process> read_process(Pid pid) {
  const auto stat = read_stat(pid);
  const auto uid = stat ? number_after(read_file(proc_path(pid, "status"), 1024).value_or(""), "Uid:") : std::nullopt;
  if (!uid) return std::nullopt;
  return Process{.id = {pid, stat->start_ticks},
                 .parent = stat->parent,
                 .uid = Uid{static_cast<std::uint32_t>(*uid)},
                 .name = stat->name,
                 .group = stat->group,
                 .session = stat->session,
                 .image = stat->stack_address,
                 .forked = stat->forked};
}

bool is_alive(ProcessId process) {
  const auto stat = read_stat(process.pid);
  return stat && stat->start_ticks == process.start_ticks && !stat->ended();
}

UniqueFd open_process(Pid pid) {
  constexpr long kPidfdOpen = 434;  // Older headers lack the number.
  return UniqueFd{static_cast<int>(::syscall(kPidfdOpen, raw(pid), 0))};
}

std::optional<Bytes> kibibytes_after(std::string_view text, std::string_view key) {
  const auto count = number_after(text, key);
  return count ? std::optional{Bytes{*count * 1024}} : std::nullopt;
}

Variables read_variables(Pid pid) { return {read_file(proc_path(pid, "environ")).value_or("")}; }

std::optional<std::string> Variables::find(std::string_view name) const {
  for (const std::string_view entry : split(block, '\0')) {
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('='))
      return std::string{entry.substr(name.size() + 1)};
  }
  return std::nullopt;
}

std::optional<ProportionalMemory> read_proportional_memory(ProcessId process) {
  const std::string text = read_file(proc_path(process.pid, "smaps_rollup")).value_or("");
  const auto anonymous = kibibytes_after(text, "Anonymous:");
  const auto share = kibibytes_after(text, "Pss:");
  if (!anonymous || !share) return std::nullopt;
  // Before Linux 5.3 the share is not split by kind.
  return ProportionalMemory{
      .id = process,
      .anonymous = *anonymous,
      .anonymous_share = kibibytes_after(text, "Pss_Anon:").value_or(std::min(*share, *anonymous)),
      .shared_share = kibibytes_after(text, "Pss_Shmem:").value_or(Bytes{})};
}

std::string boot_id() { return std::string{trim(read_file("/proc/sys/kernel/random/boot_id").value_or(""))}; }

std::uint64_t ticks_since_boot() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return static_cast<std::uint64_t>((std::chrono::seconds{now.tv_sec} + std::chrono::nanoseconds{now.tv_nsec}) /
                                    kClockTick);
}

WallTime birth_time(ProcessId process) {
  return wall_now() - static_cast<std::int64_t>(ticks_since_boot() - process.start_ticks) * kClockTick;
}

}  // namespace gpuyard
