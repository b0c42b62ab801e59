#pragma once

#include <functional>

#include "cli/arguments.h"

namespace gpuyard {

struct Subcommand {
  std::string_view name;
  std::string_view summary;
  std::function<int(Arguments&)> run;
  bool hidden = false;  // Another spelling of a subcommand that the help lists.
};

/// Parses the command's own options, and runs the subcommand that follows them: `usual` if none does.
int run_subcommand(Arguments& arguments, const std::vector<Subcommand>& subcommands, std::string_view usual = "");

/// Ends the command as a mistake in its words does.
[[noreturn]] void end_misused(const Arguments& arguments, std::string_view problem);

/// The place of `word` among `choices`; any other word ends the command. `what` names it there.
std::size_t choose_word(const Arguments& arguments, std::string_view what, std::string_view word,
                        std::span<const std::string_view> choices);

}  // namespace gpuyard
