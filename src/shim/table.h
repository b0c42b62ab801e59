#pragma once

#include "shim/view.h"

// nvidia-smi's default output. Its widths, columns and borders differ between drivers, so it is read by box and cell.

namespace gpuyard::shim {

/// What the table tells of an environment's memory. Every other format takes its figures from this, so all agree.
struct Usage {
  Shares shares;
  bool over_limit = false;
  bool processes_hidden = false;  // As in a container without the host's PIDs.
};

Usage usage_in_table(std::string_view table, const View& view);

std::string rewrite_table(std::string_view table, const View& view, const Shares& shares);

}  // namespace gpuyard::shim
