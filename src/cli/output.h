#pragma once

#include <string_view>

#include "base/terminal_text.h"

namespace gpuyard {

/// To stdout. Throws Failure if it cannot be written.
void print(std::string_view text);
/// The same for text that people read: on a terminal, long lines are wrapped.
void print_wrapped(std::string_view text);

std::size_t stdout_width();

}  // namespace gpuyard
