#pragma once

#include "formats/logs/survey.h"

namespace gpuyard {

/// The unit of the time column at `place`, by its surveyed values. Empty where the header or the
/// cells say it. Refuses where two would fit, since a wrong one is wrong by orders of magnitude.
std::string_view unit_of_times(const Layout& layout, std::size_t place, const Survey& survey);

}  // namespace gpuyard
