#pragma once

#include "shim/view.h"

// The outputs with a line for each GPU or process: `-L` and the CSV queries.

namespace gpuyard::shim {

/// By UUID, from the output of `-L`.
std::map<std::string, Place> places_in_list(std::string_view list);

std::string rewrite_list(std::string_view list, const View& view);

struct CsvLayout {
  std::vector<std::string> fields;  // As they were asked for, in lower case.
  bool has_header = true;
};

std::string rewrite_gpu_query(std::string_view csv, const CsvLayout& layout, const View& view, const Shares& shares);

/// The fields must include `pid`. With `drop_first`, the first is left out of the result.
std::string rewrite_process_query(std::string_view csv, const CsvLayout& layout, const View& view, bool drop_first);

}  // namespace gpuyard::shim
