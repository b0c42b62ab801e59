#include "probe/process_reader.h"

#include <dirent.h>
#include <unistd.h>

#include <filesystem>

#include "base/text.h"
#include "probe/allowance.h"
#include "probe/threads.h"
#include "probe/usage_reader.h"

namespace gpuyard {
namespace {

class SystemProcesses : public ProcessReader {
 public:
  [[nodiscard]] std::uint64_t ticks() const override { return ticks_since_boot(); }

  /// The file ends with the number of tasks and the last PID handed out. Some containers make it up.
  [[nodiscard]] std::string census() const override {
    const std::string text = read_file("/proc/loadavg").value_or("");
    return text.ends_with(" 0\n") ? "" : text.substr(std::min(text.size(), text.find('/')));
  }

  bool list(const std::function<void(Pid, std::uint64_t)>& visit) const override {
    DIR* folder = ::opendir("/proc");
    if (folder == nullptr) return false;
    while (const dirent* entry = ::readdir(folder)) {
      if (const auto number = to_number<std::int32_t>(entry->d_name)) visit(Pid{*number}, entry->d_ino);
    }
    ::closedir(folder);
    return true;
  }

  [[nodiscard]] bool exists(Pid pid) const override { return ::getpgid(raw(pid)) >= 0 || errno != ESRCH; }
  [[nodiscard]] std::optional<Process> process(Pid pid) const override { return read_process(pid); }
  [[nodiscard]] std::optional<ProcessStat> stat(Pid pid) const override { return read_stat(pid); }
  [[nodiscard]] std::string cgroups(Pid pid) const override { return read_file(proc_path(pid, "cgroup")).value_or(""); }

  [[nodiscard]] std::string program(Pid pid) const override {
    std::error_code unreadable;
    return std::filesystem::read_symlink(proc_path(pid, "exe"), unreadable);
  }

  [[nodiscard]] Allowance allowance(Pid pid) const override { return read_allowance(pid); }
  [[nodiscard]] std::unique_ptr<UsageGauge> gauge(ProcessId process) const override {
    return std::make_unique<UsageReader>(process);
  }

  [[nodiscard]] std::map<int, double> idle_seconds() const override {
    return parse_idle_times(read_file("/proc/stat").value_or(""));
  }
  [[nodiscard]] std::vector<int> cores(std::span<const Pid> processes) const override { return cores_of(processes); }
  [[nodiscard]] std::optional<Mount> blocking_mount(Pid pid) const override { return read_blocking_mount(pid); }
  [[nodiscard]] Variables variables(Pid pid) const override { return read_variables(pid); }
  [[nodiscard]] std::string arguments(Pid pid) const override {
    return read_file(proc_path(pid, "cmdline")).value_or("");
  }
  [[nodiscard]] std::optional<ProportionalMemory> proportional_memory(ProcessId process) const override {
    return read_proportional_memory(process);
  }

  [[nodiscard]] std::optional<std::string> follow_links(const std::string& path) const override {
    std::error_code missing;
    return unless_empty(std::filesystem::canonical(path, missing));
  }
};

}  // namespace

std::shared_ptr<const ProcessReader> system_processes() { return std::make_shared<SystemProcesses>(); }

}  // namespace gpuyard
