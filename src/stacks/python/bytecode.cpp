// Instructions can only be told from their caches by decoding from the start. On the way, a model of the value stack
// notes which name each slot was loaded by. Wherever the model is in doubt, it forgets.

#include "stacks/python/bytecode.h"

#include <algorithm>
#include <array>
#include <map>

#include "stacks/python/opcodes.h"

namespace gpuyard::python {
namespace {

/// An index into `co_names`, or one of the two below.
using Slot = std::uint32_t;
constexpr Slot kUnnamedSlot = 0xffffffff;
constexpr Slot kEmptySlot = 0xfffffffe;

/// The top of the value stack. All that lies deeper is unnamed.
class ValueStack {
 public:
  /// The top is at depth 1.
  [[nodiscard]] Slot at(std::uint64_t depth) const {
    return depth >= 1 && depth <= size_ ? slots_.at(index(depth)) : kUnnamedSlot;
  }

  void push(Slot slot) {
    slots_.at(top_++ % kDepth) = slot;
    size_ = std::min(size_ + 1, kDepth);
  }

  void pop(std::uint64_t count) {
    count = std::min(count, size_);
    top_ -= count;
    size_ -= count;
  }

  void forget(std::uint64_t depth) {
    if (depth >= 1 && depth <= size_) slots_.at(index(depth)) = kUnnamedSlot;
  }

  void forget_all() { size_ = 0; }

  /// Keeps what holds on both paths to an instruction.
  void merge(const ValueStack& other) {
    size_ = std::min(size_, other.size_);
    for (std::uint64_t depth = 1; depth <= size_; ++depth) {
      if (at(depth) != other.at(depth)) forget(depth);
    }
  }

 private:
  static constexpr std::uint64_t kDepth = 32;
  [[nodiscard]] std::size_t index(std::uint64_t depth) const { return (top_ - depth) % kDepth; }

  std::array<Slot, kDepth> slots_{};  // A ring.
  std::uint64_t top_ = 0;
  std::uint64_t size_ = 0;
};

struct Decoded {
  Opcode opcode;
  std::uint32_t argument = 0;
  std::uint32_t end = 0;  // Where the next instruction starts.

  [[nodiscard]] std::uint64_t pops() const { return opcode.pops + std::uint64_t{argument} * opcode.pops_per_argument; }
};

/// An instruction with its prefixes and its caches.
Decoded decode_from(int minor, const Block& code, std::uint32_t position) {
  Decoded decoded;
  do {
    const auto unit = code.at<std::array<std::uint8_t, 2>>(std::size_t{position++} * 2);
    decoded.opcode = opcode_of(minor, unit[0]);
    decoded.argument = (decoded.argument << 8U) | unit[1];
  } while (decoded.opcode.action == Action::kExtend);
  decoded.end = position + decoded.opcode.caches;
  return decoded;
}

/// Follows every path forward through the code. A jump back repeats a loop, which leaves the slots under it alone.
class NameTracker {
 public:
  NameTracker(int minor, std::uint32_t goal) : minor_(minor), goal_(goal) {}

  void arrive_at(std::uint32_t position) {
    while (!jumps_.empty() && jumps_.begin()->first <= position) {
      if (falls_through_) {
        stack_.merge(jumps_.begin()->second);
      } else {
        stack_ = jumps_.begin()->second;
      }
      falls_through_ = true;
      jumps_.erase(jumps_.begin());
    }
    // No path leads to an exception's handler.
    if (!falls_through_) stack_.forget_all();
    falls_through_ = true;
  }

  [[nodiscard]] std::optional<std::uint32_t> callee_of(const Decoded& call) const {
    Slot slot = stack_.at(call.pops());
    if (slot == kEmptySlot) slot = stack_.at(call.pops() - 1);
    if (slot == kEmptySlot || slot == kUnnamedSlot) return std::nullopt;
    return slot;
  }

  void run(const Decoded& step) {
    switch (step.opcode.action) {
      case Action::kPlainIfNoFlags:
        if (step.argument != 0) stack_.forget_all();
        [[fallthrough]];
      case Action::kPlain:
      case Action::kCall:
      case Action::kYield:
        stack_.pop(step.pops());
        for (int count = 0; count < step.opcode.pushes; ++count) stack_.push(kUnnamedSlot);
        break;
      case Action::kNull:
        stack_.push(kEmptySlot);
        break;
      case Action::kName:
      case Action::kMethod:
        load(step, step.argument, step.opcode.action == Action::kMethod);
        break;
      case Action::kNameOrMethod:
        load(step, step.argument >> 1U, (step.argument & 1U) != 0);
        break;
      case Action::kSuper:
        load(step, step.argument >> 2U, (step.argument & 1U) != 0);
        break;
      case Action::kSwap:
        stack_.forget(1);
        stack_.forget(step.argument);
        break;
      case Action::kBranch:
        stack_.pop(step.pops());
        jump(step, stack_);
        break;
      case Action::kBranchOrPop:
        jump(step, stack_);
        stack_.pop(1);
        break;
      case Action::kLoop:
        stack_.push(kUnnamedSlot);
        // From 3.12 the instructions after the loop remove the value and the iterator.
        jump(step, minor_ >= 12 ? stack_ : ValueStack{});
        break;
      case Action::kJump:
        jump(step, stack_);
        [[fallthrough]];
      case Action::kJumpBack:
      case Action::kLeave:
        falls_through_ = false;
        break;
      case Action::kPrepareCall:
        break;
      default:
        stack_.forget_all();
    }
  }

 private:
  void load(const Decoded& step, Slot name, bool with_empty_slot) {
    stack_.pop(step.opcode.pops);
    // Before 3.13 a global's attribute can still be loaded after this. In all other cases the order does not matter.
    if (with_empty_slot) stack_.push(kEmptySlot);
    stack_.push(name);
  }

  void jump(const Decoded& step, const ValueStack& stack) {
    const std::uint64_t distance = minor_ == 9 ? step.argument / 2 : step.argument;
    const std::uint64_t target = step.opcode.is_absolute ? distance : step.end + distance;
    if (target < step.end || target > goal_) return;
    const auto [place, is_new] = jumps_.try_emplace(target, stack);
    if (!is_new) place->second.merge(stack);
  }

  int minor_;
  std::uint32_t goal_;
  ValueStack stack_;
  bool falls_through_ = true;
  std::map<std::uint64_t, ValueStack> jumps_;  // By their targets, which lie ahead.
};

}  // namespace

Instruction instruction_at(int minor, const Block& code, std::uint32_t position) {
  NameTracker tracker{minor, position};
  for (std::uint32_t start = 0;;) {
    const Decoded step = decode_from(minor, code, start);
    const Action action = step.opcode.action;
    if (action == Action::kUnknown) return {};
    tracker.arrive_at(start);
    if (step.end > position) {
      if (action == Action::kCall || action == Action::kPrepareCall) return {.callee = tracker.callee_of(step)};
      return {.leaves = action == Action::kLeave || action == Action::kYield};
    }
    tracker.run(step);
    start = step.end;
  }
}

}  // namespace gpuyard::python
