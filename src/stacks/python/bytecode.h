#pragma once

#include <cstdint>
#include <optional>

#include "stacks/python/bounded_memory.h"

namespace gpuyard::python {

struct Instruction {
  /// It returns, yields or raises, so a frame that stands here has most likely been left.
  bool leaves = false;
  /// If it calls what an attribute or a global name stands for: the index of that name in `co_names`.
  std::optional<std::uint32_t> callee;
};

/// The instruction at `position`, which counts units of two bytes. `code` runs from the start to that unit.
Instruction instruction_at(int minor, const Block& code, std::uint32_t position);

}  // namespace gpuyard::python
