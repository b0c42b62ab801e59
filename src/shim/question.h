#pragma once

#include "base/time.h"
#include "shim/lists.h"

namespace gpuyard::shim {

enum class Format { kTable, kList, kGpuQuery, kProcessQuery, kDetails };

/// A command line that asks for something that the view covers.
struct Question {
  Format format = Format::kTable;
  std::vector<std::string> words;  // For the real tool, to print one frame on stdout.
  CsvLayout csv;
  bool pid_added = false;  // As the first field, to tell whose each row is.
  std::optional<std::string> ids;
  std::optional<std::string> file;
  std::optional<Duration> period;
};

/// Nothing for every other use: subcommands, setters, help, and mistakes, which the real tool explains best.
std::optional<Question> read_question(std::span<const std::string> words);

}  // namespace gpuyard::shim
