#include "exporter/listed_process_watch.h"

#include <unistd.h>

namespace gpuyard {
namespace {

double tick_seconds(std::uint64_t ticks) { return static_cast<double>(ticks) * to_seconds(kClockTick); }

}  // namespace

ListedProcesses ListedProcessWatch::read(const GpuProcesses& on_gpus) {
  static const auto kPageSize = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  follow(on_gpus);
  gather_members();
  const std::uint64_t now = ticks_since_boot();
  ListedProcesses listed;
  for (auto& [pid, tree] : trees_) {
    ListedProcess& process = listed[pid] = {.user = accounts_.of(tree.root.uid).user, .name = tree.root.name};
    if (!tree.stat) continue;
    tree.measure(now);
    process.name = tree.stat->name;
    process.state = tree.stat->state;
    process.age = from_seconds(tick_seconds(now - tree.root.id.start_ticks));
    process.cores = tree.cores;
    process.resident = Bytes{tree.stat->resident_pages * kPageSize};
  }
  // An inner tree is measured with the outer one, which inherits its time when it ends, but is shown on its own.
  for (const auto& [pid, tree] : trees_) {
    if (!tree.within || !tree.stat || !tree.cores) continue;
    if (auto& outer = listed[*tree.within].cores) outer = std::max(0.0, *outer - *tree.cores);
  }
  return listed;
}

void ListedProcessWatch::follow(const GpuProcesses& on_gpus) {
  auto before = std::exchange(trees_, {});
  for (const auto& [pid, entry] : on_gpus.all()) {
    if (!entry.process) continue;
    if (auto known = before.extract(pid); known && known.mapped().root.id == entry.process->id) {
      trees_.insert(std::move(known));
    } else {
      trees_.try_emplace(pid, Tree{.root = *entry.process, .measured_ticks = entry.process->id.start_ticks});
    }
  }
  if (!trees_.empty()) table_.refresh();
}

void ListedProcessWatch::gather_members() {
  for (auto& [pid, tree] : trees_) {
    tree.stat.reset();
    tree.members.clear();
  }
  auto before = std::exchange(stat_files_, {});
  if (trees_.empty()) return;
  // In order of birth, so that a child that is reaped meanwhile is not counted twice.
  std::map<std::pair<std::uint64_t, Pid>, std::vector<Pid>> members;
  for (const auto& [pid, process] : table_.all()) {
    if (auto roots = roots_over(process); !roots.empty()) members[{process.id.start_ticks, pid}] = std::move(roots);
  }
  for (const auto& [birth, roots] : members) {
    const Pid pid = birth.second;
    const ProcessId id{pid, birth.first};
    auto kept = before.extract(id);
    KeptFile& file = kept ? stat_files_.insert(std::move(kept)).position->second
                          : stat_files_.try_emplace(id, proc_path(pid, "stat")).first->second;
    const auto stat = parse_stat(file.read().value_or(""));
    if (!stat || stat->start_ticks != id.start_ticks) continue;
    for (const Pid root : roots) {
      trees_.at(root).members.push_back({.id = id,
                                         .own_seconds = tick_seconds(stat->own_ticks),
                                         .children_seconds = tick_seconds(stat->children_ticks)});
    }
    if (roots.front() != pid) continue;
    trees_.at(pid).stat = stat;
    trees_.at(pid).within = roots.size() > 1 ? std::optional{roots[1]} : std::nullopt;
  }
}

/// From the process itself upwards.
std::vector<Pid> ListedProcessWatch::roots_over(const Process& process) const {
  std::vector<Pid> roots;
  walk_up(process, std::bind_front(&ProcessTable::find, &table_), [&](const Process& ancestor) {
    if (trees_.contains(ancestor.id.pid)) roots.push_back(ancestor.id.pid);
    return true;
  });
  return roots;
}

void ListedProcessWatch::Tree::measure(std::uint64_t now_ticks) {
  const double seconds = tick_seconds(now_ticks - measured_ticks);
  if (seconds <= 0 || (cores && seconds < to_seconds(kShortestRate))) return;
  meter.update(members);
  cores = (meter.cpu_seconds() - measured_seconds) / seconds;
  measured_seconds = meter.cpu_seconds();
  measured_ticks = now_ticks;
}

}  // namespace gpuyard
