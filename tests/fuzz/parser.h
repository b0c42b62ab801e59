#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/file.h"

namespace gpuyard {

/// A reader of text that gpuyard did not write. It may return an error or throw Failure, and nothing else.
struct Parser {
  std::string_view name;
  std::vector<std::string> examples;  // What the fuzzer starts from.
  std::function<void(std::string_view)> read;
};

std::vector<Parser> typed_text_parsers();
std::vector<Parser> machine_text_parsers();
std::vector<Parser> python_memory_parsers();

/// One for each line.
std::vector<std::string> words_in(std::string_view text);
UniqueFd file_with(std::string_view text);

}  // namespace gpuyard
