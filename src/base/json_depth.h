#pragma once

#include <string_view>

namespace gpuyard {

/// Whether objects and lists lie inside each other to more than that depth, before any mistake in the text.
bool nests_deeper_than(std::string_view json, int depth);

}  // namespace gpuyard
