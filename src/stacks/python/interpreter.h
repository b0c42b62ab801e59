#pragma once

#include <string_view>

#include "base/result.h"
#include "stacks/python/bounded_memory.h"
#include "stacks/python/layout.h"

namespace gpuyard::python {

/// The CPython in one process: how it is laid out, and where its fixed objects are.
struct Interpreter {
  Layout layout;
  Address runtime = 0;
  Address code_type = 0;
  Address frame_type = 0;
  Address text_type = 0;
  Address bytes_type = 0;
  Address tuple_type = 0;
};

/// Fails as PythonReader::open does.
Result<Interpreter> find_interpreter(BoundedMemory& memory, std::string_view maps);

}  // namespace gpuyard::python
