#pragma once

#include <optional>
#include <vector>

#include "stacks/python/interpreter.h"

namespace gpuyard::python {

/// The header of one frame, as it was when it was read.
struct FrameLink {
  Address address = 0;
  Address previous = 0;
  Address code = 0;           // 0 in the interpreter's own entry frames.
  std::int64_t position = 0;  // In units of two bytes from the start of the code, and -1 before it starts.
  bool is_generator = false;  // Known from 3.11.
  bool operator==(const FrameLink&) const = default;
};

/// The innermost `limit` frames of the thread whose state is at `thread`, the innermost first. Nothing if one of them
/// is not a running frame, or if the chain ends where no thread starts.
std::optional<std::vector<FrameLink>> read_frame_chain(BoundedMemory& memory, const Interpreter& python, Address thread,
                                                       std::size_t limit);

}  // namespace gpuyard::python
