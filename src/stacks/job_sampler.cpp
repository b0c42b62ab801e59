#include "stacks/job_sampler.h"

#include <set>

namespace gpuyard {
namespace {

using Outcome = PythonStack::Outcome;

constexpr std::size_t kMainsInARound = 2;
constexpr std::size_t kWorkersInARound = 1;
constexpr int kOpenedInARound = 2;
// A program that has just begun may not have loaded or started its interpreter yet.
constexpr int kAttemptsToFindPython = 3;
constexpr int kAttemptsWhileStarting = 100;
constexpr int kRoundsToLeaveALauncher = 20;

std::vector<SortedStack> threads_with_own_code(PythonReader& reader) {
  std::vector<SortedStack> threads;
  for (PythonStack& other : reader.other_threads()) {
    if (SortedStack sorted = sort_stack(std::move(other)); sorted.has_own_code()) threads.push_back(std::move(sorted));
  }
  return threads;
}

/// Among several that show nothing of a framework, any choice could be wrong, so none is made.
SortedStack thread_that_trains(std::vector<SortedStack> threads) {
  if (threads.size() > 1)
    std::erase_if(threads, [](const SortedStack& thread) {
      return thread.kind == Activity::kOwnCode || thread.waits_for_threads;
    });
  const auto in_step = std::ranges::find_if(threads, is_in_step, &SortedStack::kind);
  if (in_step != threads.end()) return std::move(*in_step);
  return threads.size() == 1 ? std::move(threads.front()) : SortedStack{};
}

}  // namespace

void JobSampler::follow(const StackOrder& order) {
  order_ = order;
  std::erase_if(targets_, [&](const auto& target) {
    return std::ranges::none_of(order.crew, [&](const CrewMember& member) { return member.id.pid == target.first; });
  });
}

void JobSampler::give_up(Pid pid, std::string problem) {
  targets_.erase(pid);
  report_.unreadable.push_back(pid);
  if (!problem.empty()) report_.problem = std::move(problem);
}

void JobSampler::open_some() {
  int opened = 0;
  for (const CrewMember& member : order_.crew) {
    const auto found = targets_.find(member.id.pid);
    if (found == targets_.end() || found->second.interpreter.reader != nullptr) continue;
    if (!order_.urgent && ++opened > kOpenedInARound) return;
    Target& target = found->second;
    const auto interpreter = target.subject->open();
    if (interpreter) {
      target.interpreter = *interpreter;
      continue;
    }
    const Fault fault = interpreter.error().fault;
    if (fault != Fault::kNotFound && fault != Fault::kStarting) {
      give_up(member.id.pid, interpreter.error().message);
    } else if (++target.attempts >= (fault == Fault::kStarting ? kAttemptsWhileStarting : kAttemptsToFindPython)) {
      give_up(member.id.pid, "");
    }
  }
}

void JobSampler::line_up(std::vector<Turn>& mains, std::vector<Turn>& workers) {
  using enum CrewMember::Role;
  const bool knows_gpus = std::ranges::count(order_.crew, kOnGpu, &CrewMember::role) > 0;
  std::set<int> tasks;
  for (const CrewMember& member : order_.crew) {
    const auto found = targets_.find(member.id.pid);
    if (found == targets_.end() || found->second.interpreter.reader == nullptr) continue;
    Target& target = found->second;
    const Turn turn{&target, {.gpu = member.gpu, .rank = target.interpreter.rank, .pid = member.id.pid}};
    if (member.role == kWorker || (member.role == kOther && target.is_worker)) {
      workers.push_back(turn);
      workers.back().owner.worker = true;
    } else if (member.role == kOnGpu || !knows_gpus || (target.interpreter.rank && !member.gpu)) {
      // A rank that has not reached its GPU may be the one that the others wait for.
      if (member.role == kOther && target.launcher_rounds-- > 0) continue;
      mains.push_back(turn);
      if (target.interpreter.task) tasks.insert(*target.interpreter.task);
    }
  }
  if (mains.size() < 2 || tasks.size() != mains.size()) return;
  for (std::vector<Turn>* turns : {&mains, &workers}) {
    for (Turn& turn : *turns) turn.owner.rank = turn.owner.rank ? turn.owner.rank : turn.target->interpreter.task;
  }
}

void JobSampler::sample(double seconds) {
  open_some();
  std::vector<Turn> mains;
  std::vector<Turn> workers;
  line_up(mains, workers);
  if (stacks_.profile().empty()) stacks_.begin_slice({}, {});
  seconds_unchanged_ += seconds;
  const auto take_turns = [&](const std::vector<Turn>& turns, std::size_t most, std::size_t& next, auto read) {
    const std::size_t count = order_.urgent ? turns.size() : std::min(turns.size(), most);
    for (std::size_t done = 0; done < count; ++done)
      (this->*read)(turns[next++ % turns.size()],
                    seconds * static_cast<double>(turns.size()) / static_cast<double>(count));
  };
  take_turns(workers, kWorkersInARound, worker_turn_, &JobSampler::sample_worker);
  take_turns(mains, kMainsInARound, main_turn_, &JobSampler::sample_main);
  for (const Pid pid : std::exchange(gone_, {})) give_up(pid, "");
}

void JobSampler::sample_main(const Turn& turn, double seconds) {
  Target& target = *turn.target;
  PythonStack read = target.interpreter.reader->main_thread();
  if (read.outcome == Outcome::kGone) return gone_.push_back(*turn.owner.pid);
  // A torn stack keeps its time, or every wait would seem longer than it was.
  SortedStack stack = sort_stack(std::move(read));
  if (!turn.owner.gpu) {
    target.is_worker = stack.is_worker;
    target.launcher_rounds = stack.is_launcher ? kRoundsToLeaveALauncher : 0;
    if (stack.is_worker || stack.is_launcher) return;
  }
  std::vector<SortedStack> threads;
  if (stack.waits_for_threads || stack.joins_a_thread) threads = threads_with_own_code(*target.interpreter.reader);
  // A main thread that has handed the training to another, and only waits for its end, is not where the job is.
  target.has_handed_over = !threads.empty() && (target.has_handed_over || stack.joins_a_thread ||
                                                std::ranges::any_of(threads, is_in_step, &SortedStack::kind));
  if (target.has_handed_over) {
    stack = thread_that_trains(std::exchange(threads, {}));
  }
  if (std::exchange(target.last_frames, stack.frames) != stack.frames) seconds_unchanged_ = 0;
  judge_possible_sync(stack);
  // The wait for the first batch of new workers is part of what starting them costs.
  if (stack.kind == Activity::kLoaderWait && !stack.waits_for_threads) {
    std::string children = target.subject->children();
    target.awaits_new_workers |= children != target.children && !target.children.empty();
    target.children = std::move(children);
    if (target.awaits_new_workers) stack.kind = Activity::kLoaderStart;
  } else {
    target.awaits_new_workers = stack.kind == Activity::kLoaderStart;
  }
  stacks_.add(stack.frames, stack.kind, turn.owner, seconds);
  StackOwner helper = turn.owner;
  helper.worker = true;
  for (const SortedStack& thread : threads) stacks_.add(thread.frames, Activity::kLoader, helper, seconds);
}

/// A wait for the GPU cannot take much more of the time than the GPU is busy for.
void JobSampler::judge_possible_sync(SortedStack& stack) {
  constexpr int kSamplesRemembered = 40;
  constexpr double kLeeway = 0.25;
  samples_of_mains_ = std::min(kSamplesRemembered, samples_of_mains_ + 1);
  possible_syncs_ += ((stack.may_be_a_sync ? 1 : 0) - possible_syncs_) / samples_of_mains_;
  if (stack.may_be_a_sync && order_.gpu_load > 0 && possible_syncs_ <= order_.gpu_load + kLeeway)
    stack.kind = Activity::kTransfer;
}

void JobSampler::sample_worker(const Turn& turn, double seconds) {
  PythonStack read = turn.target->interpreter.reader->main_thread();
  if (read.outcome == Outcome::kGone) {
    if (turn.target->is_worker) note_workers(turn.owner.gpu, true);
    return gone_.push_back(*turn.owner.pid);
  }
  const SortedStack stack = sort_stack(std::move(read));
  if (stack.is_launcher) return;
  turn.target->is_worker |= stack.is_worker;
  const Activity kind = kind_for_worker(stack);
  if (kind != Activity::kOther) note_workers(turn.owner.gpu, kind == Activity::kLoaderStart);
  stacks_.add(stack.frames, kind, turn.owner, seconds);
}

void JobSampler::note_workers(std::optional<int> gpu, bool are_new) {
  for (const CrewMember& member : order_.crew) {
    const auto found = member.gpu == gpu ? targets_.find(member.id.pid) : targets_.end();
    if (found != targets_.end()) found->second.awaits_new_workers = are_new;
  }
}

StackReport JobSampler::take_report() {
  StackReport report = std::exchange(report_, {});
  report.stacks = stacks_.take();
  if (!report.stacks.empty() && report.stacks.slices.front().samples.empty()) report.stacks = {};
  return report;
}

}  // namespace gpuyard
