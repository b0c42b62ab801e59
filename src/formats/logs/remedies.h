#pragma once

#include "formats/logs/log.h"
#include "formats/logs/survey.h"

namespace gpuyard {

/// For the end of a sentence: the command whose log is read best.
std::string how_to_log();

/// The flag to paste if a column could be the load, or else how to log one.
std::string how_to_name_load(const Layout& layout, const Survey& survey);

/// Refuses a log in which no reader found a row, by naming its format or the flags that would read it. `complaint` is
/// what the reader of delimited rows had to say, if anything.
[[noreturn]] void refuse_unread(std::span<const LogLine> opening, const LogFacts& facts,
                                const std::optional<std::string>& complaint);

}  // namespace gpuyard
