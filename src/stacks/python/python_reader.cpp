#include "stacks/python/python_reader.h"

#include <algorithm>

#include "stacks/python/thread_stack.h"

namespace gpuyard {
namespace python {
namespace {

constexpr int kAttempts = 3;
constexpr std::size_t kMostThreadsListed = 2048;
constexpr std::size_t kMostOtherThreads = 64;

class CPythonReader final : public PythonReader {
 public:
  CPythonReader(ProcessMemory& memory, const Interpreter& python)
      : memory_(memory), python_(python), sites_(memory_, python_) {}

  [[nodiscard]] std::string version() const override { return fmt::format("3.{}", python_.layout.minor); }

  PythonStack main_thread() override {
    memory_.renew_allowance();
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const auto runtime = read_runtime();
      if (!runtime) return {.outcome = Outcome::kGone};
      if (runtime->interpreter == 0) return {.outcome = Outcome::kNoFrames};
      if (!is_main_thread(main_thread_, *runtime)) {
        const auto threads = list_threads(*runtime);
        if (!threads) continue;
        main_thread_ = threads->main;
        if (main_thread_ == 0) return {.outcome = Outcome::kNoFrames};
      }
      PythonStack stack = read_thread_stack(memory_, python_, sites_, main_thread_);
      if (stack.outcome != Outcome::kTorn) return stack;
    }
    memory_.renew_allowance();
    return {.outcome = read_runtime() ? Outcome::kTorn : Outcome::kGone};
  }

  std::vector<PythonStack> other_threads() override {
    memory_.renew_allowance();
    const auto runtime = read_runtime();
    if (!runtime || runtime->interpreter == 0) return {};
    std::optional<Threads> threads;
    for (int attempt = 0; attempt < kAttempts && !threads; ++attempt) threads = list_threads(*runtime);
    if (!threads) return {};

    std::vector<PythonStack> stacks;
    threads->others.resize(std::min(threads->others.size(), kMostOtherThreads));
    for (const Address thread : threads->others) {
      PythonStack stack{.outcome = Outcome::kTorn};
      for (int attempt = 0; attempt < kAttempts && stack.outcome == Outcome::kTorn; ++attempt)
        stack = read_thread_stack(memory_, python_, sites_, thread);
      if (stack.outcome == Outcome::kRead) stacks.push_back(std::move(stack));
    }
    return stacks;
  }

 private:
  using Outcome = PythonStack::Outcome;

  struct Runtime {
    Address interpreter = 0;
    std::uint64_t main_thread_id = 0;  // After a fork, Python sets it to the thread that forked.
  };

  struct Threads {
    Address main = 0;
    std::vector<Address> others;  // The oldest first.
  };

  std::optional<Runtime> read_runtime() {
    const Layout::Runtime& offsets = python_.layout.runtime;
    const std::size_t distance = offsets.main_thread_id - offsets.main_interpreter;
    const Block block = memory_.read(python_.runtime + offsets.main_interpreter, distance + sizeof(Address));
    if (!block) return std::nullopt;
    return Runtime{block.at(0), block.at(distance)};
  }

  /// Empty unless it is a thread of that interpreter.
  Block read_thread(Address thread, const Runtime& runtime) {
    Block state = memory_.read(thread, python_.layout.thread.id + sizeof(Address));
    if (state.at(kThreadInterpreter) != runtime.interpreter) return {};
    return state;
  }

  bool is_main_thread(Address thread, const Runtime& runtime) {
    if (thread == 0) return false;
    const Block state = read_thread(thread, runtime);
    return state && state.at(python_.layout.thread.id) == runtime.main_thread_id;
  }

  std::optional<Threads> list_threads(const Runtime& runtime) {
    Threads threads;
    Address thread = memory_.read(runtime.interpreter + python_.layout.interpreter.threads, sizeof(Address)).at(0);
    for (std::size_t count = 0; thread != 0; ++count) {
      const Block state = read_thread(thread, runtime);
      if (!state || count == kMostThreadsListed) return std::nullopt;
      // The newest is first. Before 3.12 a thread has its creator's id until it starts, so the last match counts.
      if (state.at(python_.layout.thread.id) == runtime.main_thread_id) {
        threads.main = thread;
      } else {
        threads.others.push_back(thread);
      }
      thread = state.at(kThreadNext);
    }
    std::ranges::reverse(threads.others);
    return threads;
  }

  BoundedMemory memory_;
  Interpreter python_;
  CodeSites sites_;
  Address main_thread_ = 0;
};

}  // namespace
}  // namespace python

Result<std::unique_ptr<PythonReader>> PythonReader::open(ProcessMemory& memory, std::string_view maps) {
  python::BoundedMemory bounded{memory};
  const auto found = python::find_interpreter(bounded, maps);
  if (!found) return found.error();
  return std::unique_ptr<PythonReader>{std::make_unique<python::CPythonReader>(memory, *found)};
}

}  // namespace gpuyard
