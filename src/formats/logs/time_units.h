#pragma once

#include "formats/logs/survey.h"

namespace gpuyard {

/// The unit of a layout's time column, by the values `seen` in it from line `line` on. Empty where the header or the
/// cells say it. Refuses where two would fit, since a wrong one is wrong by orders of magnitude.
std::string_view unit_of_times(const Layout& layout, const ColumnSurvey& seen, std::size_t line);

}  // namespace gpuyard
