#pragma once

#include <optional>
#include <string>

#include "stacks/python/interpreter.h"

namespace gpuyard::python {

// Readers of the objects that a code object refers to. Each gives nothing if the object is not of its type.

/// A `str` as valid UTF-8, cut after a thousand characters.
std::optional<std::string> read_text(BoundedMemory& memory, const Interpreter& python, Address address);

/// At most the first `limit` bytes of a `bytes`.
std::optional<Block> read_bytes(BoundedMemory& memory, const Interpreter& python, Address address, std::size_t limit);

std::optional<Address> read_tuple_item(BoundedMemory& memory, const Interpreter& python, Address address,
                                       std::uint32_t index);

}  // namespace gpuyard::python
