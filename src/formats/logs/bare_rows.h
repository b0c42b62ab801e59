#pragma once

#include "formats/logs/log.h"
#include "formats/logs/survey.h"

namespace gpuyard {

/// Rows of values with no header that is known.
struct BareRows {
  std::vector<ColumnSurvey> columns;
  std::size_t first_line = 0;
  bool has_date_lines = false;
};

/// The lines that have the commonest number of cells, mostly values, by the first separator that gives several.
std::optional<BareRows> bare_rows_in(std::span<const LogLine> lines);

/// The flags that would read them, if they are what they look like. That is a guess, so the user has to confirm it.
std::optional<std::string> likely_flags(const BareRows& rows, const LogFacts& facts);

bool may_be_load(const ColumnSurvey& seen);

}  // namespace gpuyard
