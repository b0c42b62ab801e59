#pragma once

#include <cstdint>

#include "stacks/python/bounded_memory.h"

namespace gpuyard::python {

/// The source line of the instruction at `position`, which counts units of two bytes. 0 if it has none.
int line_at(int minor, const Block& table, int first_line, std::uint32_t position);

}  // namespace gpuyard::python
