#include "insight/slurm_flags.h"

#include "base/text.h"
#include "insight/allocation.h"
#include "insight/phrases.h"

namespace gpuyard {
namespace {

using MemoryFlag = SlurmRequest::MemoryFlag;

constexpr std::string_view kNotExclusive = ", in place of any `--exclusive`";

int divided_up(int amount, int parts) { return (amount + parts - 1) / parts; }

int count_or(SlurmRequest::Count count, int otherwise) { return count ? static_cast<int>(*count) : otherwise; }

std::string count_flag(std::string_view name, int count) { return fmt::format("--{}={}", name, count); }

std::string gpu_flag(std::string_view name, const SlurmRequest& request, int count) {
  return fmt::format("--{}={}{}{}", name, request.gpu_type, request.gpu_type.empty() ? "" : ":", count);
}

/// Never more than `bytes`, which may be all that a node has.
std::string memory_flag(MemoryFlag kind, double bytes) {
  const auto mebibytes = std::max(1L, std::lround(std::floor(bytes / (1_MiB).real())));
  return fmt::format("--mem{}={}", kind == MemoryFlag::kPerNode ? "" : fmt::format("-per-{}", name_of(kind)),
                     mebibytes % 1024 == 0 ? fmt::format("{}G", mebibytes / 1024) : fmt::format("{}M", mebibytes));
}

}  // namespace

SlurmFlags::SlurmFlags(std::span<const JobPart> parts) {
  if (parts.empty()) return;
  is_slurms_ = parts.front().job.exported_from.value_or(parts.front().job.kind) == JobKind::kSlurm;
  const auto seen = static_cast<int>(parts.size());
  double threads = 0;
  nodes_ = seen;
  for (const JobPart& part : parts) {
    const Job& job = part.job;
    nodes_ = std::max(nodes_, job.node_count.value_or(1));
    gpus_ += static_cast<int>(job.gpus.size());
    threads += job.allowance.cores.value_or(0);
    ram_limit_ = std::max(ram_limit_, real(job.allowance.memory));
    ram_peak_ = std::max(ram_peak_, job.totals.max(kHost, Channel::kMemoryUsed));
    is_heterogeneous_ |= job.component.has_value();
  }
  // Nodes that are not seen are taken to be like those that are.
  gpus_ = divided_up(gpus_ * nodes_, seen);
  const SlurmRequest* request = request_of(parts);
  if (request == nullptr || !request->cpus || is_heterogeneous_) return;
  request_ = *request;
  cpus_ = count_or(request->cpus, 1);
  if (gpus_ == 0) request_->cpus_per_gpu = request_->tasks_per_gpu = std::nullopt;
  // Without ConstrainCores or a Prolog, the job seems to have the whole node's threads.
  constexpr int kMostThreadsOfACore = 4;
  const auto ratio = static_cast<int>(std::lround(threads / seen * nodes_ / cpus_));
  if (ratio > 1 && ratio <= kMostThreadsOfACore) threads_per_cpu_ = ratio;
}

std::string SlurmFlags::line(std::string_view flags) const {
  if (is_heterogeneous_) return fmt::format("`{}` in the component that it concerns", flags.substr(0, flags.find('=')));
  return fmt::format("`{}{}`", !request_ || request_->is_batch ? "#SBATCH " : "", flags);
}

std::string SlurmFlags::on_each_node(const std::string& amount) const {
  return nodes_ > 1 ? amount + " on each node" : amount;
}

bool SlurmFlags::ram_follows_cores() const { return request_ && request_->memory == MemoryFlag::kPerCpu; }

int SlurmFlags::tasks() const { return count_or(request_->tasks, nodes_ * count_or(request_->tasks_per_node, 1)); }

int SlurmFlags::cpus_for(int cores_per_node) const { return nodes_ * divided_up(cores_per_node, threads_per_cpu_); }

/// No variable shows `--exclusive`. Slurm also rounds each node's CPUs up to a whole core.
bool SlurmFlags::has_unasked_cpus() const {
  const int asked = request_->cpus_per_gpu ? gpus_ * count_or(request_->cpus_per_gpu, 1)
                                           : tasks() * count_or(request_->cpus_per_task, 1);
  return cpus_ > asked + nodes_;
}

/// Slurm sets the variable of `--ntasks` also when it has worked the number out, so the flag may not be there to
/// change. It is then added, which does no harm as long as the other flags agree with it.
void SlurmFlags::set_tasks(Change& change, int count) const {
  if (count == tasks()) return;
  change.flags.push_back(count_flag("ntasks", count));
  if (const int each = divided_up(count, change.nodes); count_or(request_->tasks_per_node, each) != each)
    change.flags.push_back(count_flag("ntasks-per-node", each));
  if (!request_->cpus_per_gpu) change.cpus = count * count_or(request_->cpus_per_task, 1);
}

/// Changes all that is counted for the whole job or for each GPU.
void SlurmFlags::set_gpus(Change& change, int count) const {
  change.gpus = count;
  if (request_->gpus) change.flags.push_back(gpu_flag("gpus", *request_, count));
  if (request_->cpus_per_gpu) change.cpus = count * count_or(request_->cpus_per_gpu, 1);
}

/// Where RAM comes with each CPU or GPU, fewer of them could leave too little, and more could exceed the node's.
void SlurmFlags::keep_ram(Change& change) const {
  constexpr double kHeadroom = 1.2;
  if (request_->memory == MemoryFlag::kPerNode || !ram_limit_) return;
  const bool by_cpu = ram_follows_cores();
  const int had = divided_up(by_cpu ? cpus_ : gpus_, nodes_);
  const int has = divided_up(by_cpu ? change.cpus : change.gpus, change.nodes);
  if (had == 0 || has == 0 || has == had) return;
  const double needed = has > had ? *ram_limit_ : std::min(*ram_limit_, kHeadroom * ram_peak_.value_or(*ram_limit_));
  if (has > had || *ram_limit_ * has / had < needed)
    change.flags.push_back(memory_flag(request_->memory, needed / has));
}

std::string SlurmFlags::no_gpus() const {
  const SlurmRequest request = request_.value_or(SlurmRequest{});
  std::vector<std::string> names;
  const auto add = [&](bool is_given, std::string_view name) {
    if (is_given) names.push_back(fmt::format("`--{}`", name));
  };
  add(request.gpus.has_value(), "gpus");
  add(request.gpus_per_node.has_value(), "gpus-per-node");
  add(request.gpus_per_task.has_value(), "gpus-per-task");
  add(request.gpus_per_socket.has_value(), "gpus-per-socket");
  const bool by_gres = names.empty();
  add(request.cpus_per_gpu.has_value(), "cpus-per-gpu");
  add(request.tasks_per_gpu.has_value(), "ntasks-per-gpu");
  add(request.memory == MemoryFlag::kPerGpu, "mem-per-gpu");
  add(request_ && has_unasked_cpus(), "exclusive");
  if (names.empty()) return line("--gres=none");
  return fmt::format("{}take out {}", by_gres ? line("--gres=none") + ", and " : "", join(names, " and "));
}

std::string SlurmFlags::gpus(int count, int busiest) const {
  if (count == 0) return no_gpus();
  const std::string by_gres = fmt::format("--gres=gpu:{}", busiest);
  if (!request_ || gpus_ == 0) return line(by_gres);
  const SlurmRequest& request = *request_;
  Change change = unchanged();
  std::string remark{has_unasked_cpus() ? kNotExclusive : ""};
  if (request.gpus_per_task) {
    const int each = std::min(divided_up(count, tasks()), count_or(request.gpus_per_task, 1));
    const bool keeps_tasks = each < count_or(request.gpus_per_task, 1);
    if (keeps_tasks) change.flags.push_back(gpu_flag("gpus-per-task", request, each));
    const int left = keeps_tasks ? tasks() : std::max(nodes_, divided_up(count, each));
    set_tasks(change, left);
    count = left * each;
  } else if (request.gpus && !request.gpus_per_node) {
    count = std::max(count, nodes_);
  } else if (busiest * nodes_ < gpus_ && !request.gpus_per_socket) {
    change.flags.push_back(request.gpus_per_node ? gpu_flag("gpus-per-node", request, busiest) : by_gres);
    count = busiest * nodes_;
  } else {
    // Its nodes need different numbers, which only a count for the whole job allows.
    if (!request.gpus) change.flags.push_back(gpu_flag("gpus", request, count));
    const std::string_view other = request.gpus_per_node ? "gpus-per-node" : "gres";
    remark = fmt::format(", in place of `--{}`", request.gpus_per_socket ? "gpus-per-socket" : other);
  }
  set_gpus(change, count);
  if (request.tasks_per_gpu) set_tasks(change, count * count_or(request.tasks_per_gpu, 1));
  keep_ram(change);
  return line(join(change.flags, " ")) + remark;
}

std::string SlurmFlags::nodes(int count) const {
  if (!is_slurms_) return counted(static_cast<std::size_t>(count), "node");
  Change change = unchanged();
  change.flags.push_back(count_flag("nodes", count));
  change.nodes = count;
  if (request_) {
    // Slurm would put what is counted for the whole job on the nodes that are left, or refuse.
    if (request_->tasks) set_tasks(change, std::min(tasks(), count * divided_up(tasks(), nodes_)));
    set_gpus(change, std::min(gpus_, count * divided_up(gpus_, nodes_)));
  }
  return line(join(change.flags, " "));
}

SlurmFlags::Cores SlurmFlags::cores_in_general(int per_node) const {
  if (!is_slurms_) return {on_each_node(counted(static_cast<std::size_t>(per_node), "core")), per_node};
  const bool may_have_tasks = per_node > 1 && gpus_ != nodes_ && !is_heterogeneous_;
  return {line(count_flag("cpus-per-task", per_node)) + (may_have_tasks ? " (divide that among a node's tasks)" : ""),
          per_node};
}

SlurmFlags::Cores SlurmFlags::cores_of(Change change, std::string_view remark) const {
  keep_ram(change);
  return {line(join(change.flags, " ")).append(remark), threads_per_cpu_ * change.cpus / nodes_};
}

std::optional<SlurmFlags::Cores> SlurmFlags::fewer_cores(int per_node) const {
  if (!request_) return cores_in_general(per_node);
  const int wanted = cpus_for(per_node);
  Change change = unchanged();
  if (request_->cpus_per_gpu) {
    const int each = divided_up(wanted, gpus_);
    change.flags.push_back(count_flag("cpus-per-gpu", each));
    change.cpus = std::max(each * gpus_, tasks());
  } else if (request_->cpus_per_task > 1U || tasks() <= wanted) {
    const int each = divided_up(wanted, tasks());
    change.flags.push_back(count_flag("cpus-per-task", each));
    change.cpus = each * tasks();
  } else if (request_->tasks_per_gpu) {
    const int each = divided_up(wanted, gpus_);
    change.flags.push_back(count_flag("ntasks-per-gpu", each));
    set_tasks(change, each * gpus_);
  } else if (!request_->gpus_per_task) {
    // Each task has one CPU, so only fewer tasks take fewer.
    set_tasks(change, wanted);
  }
  if (change.cpus >= cpus_) return std::nullopt;
  return cores_of(std::move(change), has_unasked_cpus() ? ", in place of any `--exclusive` or `--mincpus`" : "");
}

std::optional<SlurmFlags::Cores> SlurmFlags::more_cores(int per_node) const {
  if (!request_) return cores_in_general(per_node);
  const int takers = request_->cpus_per_gpu ? gpus_ : tasks();
  int each = divided_up(cpus_for(per_node), takers);
  // Slurm refuses more than a node has.
  if (request_->node_cpus) each = std::min(each, count_or(request_->node_cpus, 1) / divided_up(takers, nodes_));
  Change change = unchanged();
  change.flags.push_back(count_flag(request_->cpus_per_gpu ? "cpus-per-gpu" : "cpus-per-task", each));
  change.cpus = each * takers;
  return change.cpus > cpus_ ? std::optional{cores_of(std::move(change))} : std::nullopt;
}

std::optional<std::string> SlurmFlags::ram(double bytes_per_node) const {
  double bytes = static_cast<double>(whole_gibibytes(bytes_per_node)) * (1_GiB).real();
  if (!is_slurms_) return on_each_node(fmt::format("{} GiB", whole_gibibytes(bytes)));
  if (!request_) return line(memory_flag(MemoryFlag::kPerNode, bytes));
  if (request_->node_memory && bytes > request_->node_memory->real()) {
    bytes = request_->node_memory->real();
    if (ram_limit_ > 0.99 * bytes) return std::nullopt;
  }
  const int takers = request_->memory == MemoryFlag::kPerNode ? nodes_ : (ram_follows_cores() ? cpus_ : gpus_);
  return line(memory_flag(request_->memory, bytes / std::max(1, divided_up(takers, nodes_))));
}

std::string SlurmFlags::time(Duration limit) const {
  const auto minutes = std::chrono::ceil<std::chrono::minutes>(limit).count();
  const auto days = minutes / 60 / 24;
  const std::string flag =
      fmt::format("--time={}{}:{:02}:00", days > 0 ? fmt::format("{}-", days) : "", minutes / 60 % 24, minutes % 60);
  // All components end together.
  return is_heterogeneous_ ? SlurmFlags{}.line(flag) + " in each component" : line(flag);
}

}  // namespace gpuyard
