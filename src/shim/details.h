#pragma once

#include "shim/view.h"

namespace gpuyard::shim {

/// The output of `-q`, as text or as XML, with any choice of sections.
std::string rewrite_details(std::string_view details, const View& view, const Shares& shares);

}  // namespace gpuyard::shim
