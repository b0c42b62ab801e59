#pragma once

#include <string>
#include <string_view>

namespace gpuyard {

/// The same JSON in ASCII, with its keys in their order, indented by two spaces and with a final newline.
std::string indented_json(std::string_view json);

}  // namespace gpuyard
