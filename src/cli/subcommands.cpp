#include "cli/subcommands.h"

#include <algorithm>

#include "base/text.h"
#include "cli/json_output.h"
#include "cli/suggestion.h"

namespace gpuyard {
namespace {

[[noreturn]] void end_with_choices(const Arguments& arguments, std::string_view what, std::string_view word,
                                   std::span<const std::string_view> choices) {
  const std::vector<std::string> listed{choices.begin(), choices.end()};
  const auto meant = command_meant(word, choices);
  end_misused(arguments, fmt::format("{} must be one of {}{}{}", what, join(listed, ", "),
                                     word.empty() ? "" : ", not " + quote(word),
                                     meant ? fmt::format(" (did you mean {}?)", *meant) : ""));
}

}  // namespace

int run_subcommand(Arguments& arguments, const std::vector<Subcommand>& subcommands, std::string_view usual) {
  std::string footer = "Subcommands:";
  std::vector<std::string_view> names;
  for (const Subcommand& one : subcommands) {
    if (one.hidden) continue;
    footer += fmt::format("\n  {:13}{}{}", one.name, one.summary, one.name == usual ? " (the default)" : "");
    names.push_back(one.name);
  }
  std::vector<std::string> words;
  arguments.subcommand(words, footer);
  arguments.parse();
  if (words.empty()) words.emplace_back(usual);
  const auto chosen = std::ranges::find(subcommands, words.front(), &Subcommand::name);
  if (chosen == subcommands.end()) {
    want_json_if_among(words);
    end_with_choices(arguments, "the subcommand", words.front(), names);
  }
  Arguments its_own{fmt::format("{} {}", arguments.name(), chosen->name), std::string{chosen->summary},
                    std::span{words}.subspan(1)};
  return chosen->run(its_own);
}

void end_misused(const Arguments& arguments, std::string_view problem) {
  tell_failure(fail(Fault::kInvalid, "{}; see `{} --help`", problem, arguments.name()));
  throw Exit{kUsageError};
}

std::size_t choose_word(const Arguments& arguments, std::string_view what, std::string_view word,
                        std::span<const std::string_view> choices) {
  if (const auto found = std::ranges::find(choices, word); found != choices.end())
    return static_cast<std::size_t>(found - choices.begin());
  end_with_choices(arguments, what, word, choices);
}

}  // namespace gpuyard
