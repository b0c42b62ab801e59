#include "node/host/system_stack_sampler.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>

#include <filesystem>
#include "base/child.h"
#include "base/descriptor_message.h"
#include "base/system.h"
#include "probe/containers.h"
#include "server/background.h"
#include "stacks/memory_loan.h"

namespace gpuyard {
namespace {

constexpr int kMostSamplerFailures = 3;
// `gpuyard run` begins to lend a moment after its command has started.
constexpr int kAttemptsToBorrow = 10;

bool is_called_python(std::string_view program) { return program.substr(program.rfind('/') + 1).starts_with("python"); }

/// Anybody with a cgroup of their own can name it as an engine would, but gains no rights in a namespace of their own.
bool is_in_container(const ProcessReader& processes, Pid pid) {
  std::error_code unreadable;
  const auto mounts_of = [&](Pid process) {
    return std::filesystem::read_symlink(proc_path(process, "ns/mnt"), unreadable);
  };
  return !container_in(processes.cgroups(pid)).empty() && mounts_of(pid) != mounts_of(Pid{1});
}

/// The kernel gives the files of a process that has gained rights to root.
bool belongs_to(Pid pid, Uid user) {
  struct stat memory{};
  return ::stat(proc_path(pid, "mem").c_str(), &memory) == 0 && Uid{memory.st_uid} == user;
}

}  // namespace

void SystemStackSampler::follow(const StackOrder& order) {
  std::map<ProcessId, Known> before = std::exchange(known_, {});
  for (const CrewMember& member : order.crew) {
    Known& known = known_[member.id] = before[member.id];
    if (known.image != member.image) known = {member.image};
    if (!order.sampling) continue;
    // Where images cannot be read, a shell that has become Python shows only by its program.
    if (known.image == 0 && known.state == State::kNotCalledPython) known.state = State::kNew;
    if (known.state == State::kNew && !is_called_python(processes_.program(member.id.pid)))
      known.state = State::kNotCalledPython;
    const bool may_embed_python = order.tries_any_program && member.role != CrewMember::Role::kOther;
    if (known.state == State::kNew || (known.state == State::kNotCalledPython && may_embed_python))
      known.state = hand_over(member.id, known);
  }
  if (std::ranges::none_of(known_, [](const auto& entry) { return entry.second.state == State::kHandedOver; }))
    return end_child();
  if (sent_ != order && send_message(socket_.get(), to_json(ToSampler{.order = order}))) sent_ = order;
}

SystemStackSampler::State SystemStackSampler::refuse(std::string problem) {
  problem_ = std::move(problem);
  return State::kUnreadable;
}

SystemStackSampler::State SystemStackSampler::hand_over(ProcessId process, Known& known) {
  const Pid pid = process.pid;
  // Opening takes only the lock that reading `stat` does. It is reading these that can hang.
  const UniqueFd maps = open_file(proc_path(pid, "maps"), O_RDONLY);
  const UniqueFd variables = open_file(proc_path(pid, "environ"), O_RDONLY);
  UniqueFd memory = open_file(proc_path(pid, "mem"), O_RDONLY);
  // Checked after the files are open, since they stay with the program that the process had then.
  const bool is_owners = setup_.owner == kRoot || belongs_to(pid, setup_.owner) || is_in_container(processes_, pid);
  // A process that is ending has given up its memory, and its files have gone to root.
  if (const auto stat = processes_.stat(pid);
      !stat || stat->start_ticks != process.start_ticks || stat->resident_pages == 0)
    return State::kUnreadable;
  if (!is_owners) return refuse("a process of the job has other rights than its owner, and is not read");
  if (!maps || !variables)
    return refuse("this daemon may not read the job's processes: it must be root's or the owner's");
  const bool is_borrowed = !memory;
  if (is_borrowed && setup_.wrapper) memory = borrow_memory(*setup_.wrapper, pid);
  if (!memory)
    return setup_.wrapper && ++known.attempts < kAttemptsToBorrow ? known.state : refuse(std::string{kYamaProblem});
  if (!child_ && !start_child()) return refuse("the process that reads them keeps failing");
  const bool is_sent = send_message(socket_.get(), to_json(ToSampler{.opened = OpenedProcess{pid, is_borrowed}}),
                                    std::array{maps.get(), variables.get(), memory.get()});
  return is_sent ? State::kHandedOver : known.state;
}

bool SystemStackSampler::start_child() {
  auto sockets = socket_pair(true);
  if (!sockets || failures_ >= kMostSamplerFailures || (own_uid() == kRoot && !children_->user)) return false;
  ChildSpec spec{.arguments = {"gpuyard", "internal-stacks"},
                 .passed = {sockets->second.get()},
                 .streams = {kNoStream, kNoStream, kNoStream}};
  if (const auto& user = children_->user)
    spec.arguments.insert(spec.arguments.end(), {std::to_string(raw(user->first)), std::to_string(raw(user->second))});
  const auto child = gpuyard::start_child(spec);
  if (!child) return false;
  child_ = *child;
  socket_ = std::move(sockets->first);
  return true;
}

void SystemStackSampler::end_child() {
  if (!child_) return;
  ::kill(raw(*child_), SIGKILL);
  children_->ending.push_back(*std::exchange(child_, std::nullopt));
  socket_ = {};
  sent_.reset();
  std::erase_if(known_, [](const auto& entry) { return entry.second.state == State::kHandedOver; });
}

std::vector<StackReport> SystemStackSampler::take_reports() {
  constexpr std::size_t kMostReportsAtOnce = 16;
  std::vector<StackReport> reports;
  if (!problem_.empty()) reports.push_back({.problem = std::exchange(problem_, {})});
  while (child_ && reports.size() < kMostReportsAtOnce) {
    const auto message = receive_message(socket_.get(), kLongestStackMessage);
    if (!message && errno == EAGAIN) break;
    // The child has parsed a stranger's memory, so it is trusted no more than that is.
    auto report = outcome_of([&] { return from_json<StackReport>(message ? message->text : ""); });
    if (!report || !report->stacks.is_consistent()) {
      ++failures_;
      end_child();
      break;
    }
    for (auto& [process, known] : known_) {
      if (std::ranges::count(report->unreadable, process.pid) > 0) known.state = State::kUnreadable;
    }
    reports.push_back(std::move(*report));
  }
  return reports;
}

}  // namespace gpuyard
