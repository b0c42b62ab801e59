#pragma once

#include <map>

#include "probe/process_reader.h"
#include "server/event_loop.h"

namespace gpuyard {

constexpr Pid kInit{1};

/// A process table that inherits, orphans and forgets as Linux's does. A process that ends is reaped at once.
class FakeProcesses : public ProcessReader {
 public:
  struct Entry {
    Process process;
    char state = 'S';
    std::vector<std::string> variables;  // As of its last exec.
    std::string cgroups;
    std::string program;
    std::uint32_t terminal = 0;
    double cores = 0;
    bool adopts_orphans = false;
    bool ignores_sigterm = false;
  };

  explicit FakeProcesses(const Instant& clock) : clock_(clock) {
    table_[kInit] = {.process = {.id = {kInit}, .name = "init", .session = kInit, .image = 1}, .adopts_orphans = true};
  }

  Entry& operator[](Pid pid) { return table_.at(pid); }

  Pid fork(Pid parent) {
    const Pid pid{++last_pid_};
    Entry child = table_.at(parent);
    child.process.id = {pid, ticks()};
    child.process.parent = parent;
    child.process.forked = true;
    child.adopts_orphans = false;
    table_[pid] = std::move(child);
    ++changes_;
    return pid;
  }

  void exec(Pid pid, const std::string& name, std::vector<std::string> variables) {
    Entry& entry = table_.at(pid);
    entry.process.name = name;
    entry.process.forked = false;
    entry.process.image = ++last_image_;
    entry.program = "/usr/bin/" + name;
    entry.variables = std::move(variables);
    entry.state = 'S';
  }

  void start_session(Pid pid) {
    table_.at(pid).process.session = table_.at(pid).process.group = pid;
    table_.at(pid).terminal = 0;
  }

  void exit(Pid pid) {
    Pid heir = table_.at(pid).process.parent;
    while (!table_.at(heir).adopts_orphans) heir = table_.at(heir).process.parent;
    table_.erase(pid);
    ++changes_;
    for (auto& [other, entry] : table_) {
      if (entry.process.parent == pid) entry.process.parent = heir;
    }
    while (auto watcher = watchers_.extract(pid)) watcher.mapped()();
  }

  [[nodiscard]] bool has_children(Pid pid) const {
    return std::ranges::any_of(table_, [&](const auto& entry) { return entry.second.process.parent == pid; });
  }
  void when_ended(Pid pid, EventLoop::Task task) { watchers_.emplace(pid, std::move(task)); }

  std::map<std::string, std::string> links;

  [[nodiscard]] std::uint64_t ticks() const override {
    return static_cast<std::uint64_t>(clock_.time_since_epoch() / kClockTick);
  }
  [[nodiscard]] std::string census() const override { return std::to_string(changes_); }
  bool list(const std::function<void(Pid, std::uint64_t)>& visit) const override {
    for (const auto& [pid, entry] : table_) visit(pid, 1);
    return true;
  }
  [[nodiscard]] bool exists(Pid pid) const override { return table_.contains(pid); }
  [[nodiscard]] std::optional<Process> process(Pid pid) const override {
    return exists(pid) ? std::optional{table_.at(pid).process} : std::nullopt;
  }
  [[nodiscard]] std::optional<ProcessStat> stat(Pid pid) const override {
    if (!exists(pid)) return std::nullopt;
    const Entry& entry = table_.at(pid);
    const Process& own = entry.process;
    return ProcessStat{.name = own.name,
                       .state = entry.state,
                       .parent = own.parent,
                       .group = own.group,
                       .session = own.session,
                       .terminal = entry.terminal,
                       .forked = own.forked,
                       .start_ticks = own.id.start_ticks,
                       .stack_address = own.image};
  }
  [[nodiscard]] std::string cgroups(Pid pid) const override { return exists(pid) ? table_.at(pid).cgroups : ""; }
  [[nodiscard]] std::string program(Pid pid) const override { return exists(pid) ? table_.at(pid).program : ""; }
  [[nodiscard]] Allowance allowance(Pid /*pid*/) const override { return {8, 64_GiB}; }
  [[nodiscard]] std::unique_ptr<UsageGauge> gauge(ProcessId process) const override {
    return std::make_unique<Gauge>(*this, process);
  }
  [[nodiscard]] std::map<int, double> idle_seconds() const override { return {}; }
  [[nodiscard]] std::vector<int> cores(std::span<const Pid> /*processes*/) const override { return {}; }
  [[nodiscard]] std::optional<Mount> blocking_mount(Pid /*pid*/) const override { return std::nullopt; }
  [[nodiscard]] Variables variables(Pid pid) const override {
    Variables found;
    if (!exists(pid)) return found;
    for (const std::string& variable : table_.at(pid).variables) found.block += variable + '\0';
    return found;
  }
  [[nodiscard]] std::string arguments(Pid pid) const override { return program(pid); }
  [[nodiscard]] std::optional<ProportionalMemory> proportional_memory(ProcessId /*process*/) const override {
    return std::nullopt;
  }
  [[nodiscard]] std::optional<std::string> follow_links(const std::string& path) const override {
    return links.contains(path) ? links.at(path) : path;
  }

 private:
  struct Gauge : UsageGauge {
    Gauge(const FakeProcesses& its_processes, ProcessId its_id) : processes(its_processes), id(its_id) {}

    std::optional<ProcessUsage> read() override {
      if (!processes.is_alive(id)) return std::nullopt;
      const Entry& entry = processes.table_.at(id.pid);
      return ProcessUsage{
          .id = id, .parent = entry.process.parent, .own_seconds = entry.cores * to_seconds(processes.age_of(id))};
    }

    const FakeProcesses& processes;
    ProcessId id;
  };

  const Instant& clock_;
  std::map<Pid, Entry> table_;
  std::multimap<Pid, EventLoop::Task> watchers_;
  std::int32_t last_pid_ = 100;
  std::uint64_t last_image_ = 1;
  std::uint64_t changes_ = 0;
};

}  // namespace gpuyard
