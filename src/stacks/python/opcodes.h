#pragma once

#include <cstdint>

namespace gpuyard::python {

/// What an instruction does, as far as that bears on which name a later call uses.
enum class Action : std::uint8_t {
  kUnknown,         // Even its length is not known, as when a debugger or the JIT has replaced it.
  kOther,           // It may do anything to the value stack.
  kPlain,           // It pops and pushes as stated.
  kPlainIfNoFlags,  // The same if its argument is 0. Flags in that may make it pop more.
  kExtend,          // It holds higher bits of the next instruction's argument.
  kNull,            // It pushes the empty slot that goes with a callable.
  kName,            // It pops as stated, and pushes what the name with its argument's index stands for.
  kMethod,          // The same, and an empty slot.
  kNameOrMethod,    // The lowest bit of its argument says which, and the others are the index.
  kSuper,           // The same, with the index one bit higher.
  kSwap,
  kCall,
  kPrepareCall,  // Python 3.11's PRECALL, whose specialised forms make the call themselves.
  kBranch,       // It pops as stated, and may jump.
  kBranchOrPop,  // It pops unless it jumps.
  kLoop,         // It pushes the iterator's next value, or jumps.
  kJump,
  kJumpBack,
  kLeave,  // It returns or raises.
  kYield,
};

struct Opcode {
  Action action = Action::kUnknown;
  std::uint8_t pops = 0;
  std::uint8_t pops_per_argument = 0;
  std::uint8_t pushes = 0;
  std::uint8_t caches = 0;   // Units of two bytes that follow the instruction and are not code.
  bool is_absolute = false;  // Whether a jump counts from the start of the code.
};

/// `minor` must be a version that has a Layout.
const Opcode& opcode_of(int minor, std::uint8_t number);

}  // namespace gpuyard::python
