#pragma once

#include "stacks/python/code_sites.h"

namespace gpuyard::python {

constexpr std::size_t kMostFrames = 256;

/// One attempt to read the stack of the thread whose state is at `thread`. The outcome is never kGone.
PythonStack read_thread_stack(BoundedMemory& memory, const Interpreter& python, CodeSites& sites, Address thread);

}  // namespace gpuyard::python
