#pragma once

#include <string>
#include <string_view>

namespace gpuyard {

/// The end of a command's help. `command` has the program's name in front, as in `genv remote run`.
std::string examples_text(std::string_view command);

}  // namespace gpuyard
