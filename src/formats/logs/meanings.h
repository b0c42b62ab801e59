#pragma once

#include "formats/logs/log.h"
#include "formats/logs/survey.h"

namespace gpuyard {

/// The surveyed layout, with what its names leave open settled by its values: which column is the time and in what
/// unit, whether a load runs to 1 or to 100, what memory is counted in. A home-made name that its values belie is
/// dropped. Refuses where a wrong choice would give wrong figures and the values allow two.
Layout settle_meanings(const Survey& survey, const LogFacts& facts);

/// A later header's layout, with the columns that `settled` also has meaning the same.
Layout with_meanings_of(const Layout& settled, const Layout& later);

/// Says what was taken for what, what was skipped, and how to name a load that is missing.
std::vector<std::string> remarks_on_meanings(const Layout& settled, const Survey& survey);

}  // namespace gpuyard
