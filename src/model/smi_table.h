#pragma once

#include <string_view>

namespace gpuyard {

/// The text between two bars of a line in nvidia-smi's table; `number` counts from 0.
constexpr std::string_view table_cell(std::string_view line, std::size_t number) {
  if (line.starts_with('|')) line.remove_prefix(1);
  for (; number > 0; --number) {
    const std::size_t bar = line.find('|');
    if (bar == std::string_view::npos) return {};
    line.remove_prefix(bar + 1);
  }
  return line.substr(0, line.find('|'));
}

}  // namespace gpuyard
