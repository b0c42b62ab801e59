// Completion reads the program's own help, so it knows every command and flag that the help does.

#include <algorithm>

#include "base/captured_run.h"
#include "base/child.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/shell/shell_commands.h"

namespace gpuyard {
namespace {

struct Completion {
  std::string word;
  std::string meaning;
};

std::string help_of(std::vector<std::string> words) {
  words.emplace_back("--help");
  const CapturedRun help = run_captured(words).or_throw();
  return help.output + help.errors;
}

/// From indented rows such as `  -q,--quiet   Say nothing`, `  --gpus N   How many` and `  jobs   List jobs`.
std::vector<Completion> completions_in(std::string_view help) {
  std::vector<Completion> found;
  const std::vector<std::string_view> lines = split(help, '\n');
  for (std::size_t at = 0; at < lines.size(); ++at) {
    std::string_view line = lines[at];
    if (line.size() < 3 || line.find_first_not_of(' ') != 2) continue;
    line.remove_prefix(2);
    if (line.front() != '-' && std::islower(static_cast<unsigned char>(line.front())) == 0) continue;
    std::string meaning{trim(line.substr(std::min(line.size(), line.find("  "))))};
    // A long row goes on in the next lines.
    while (at + 1 < lines.size() && lines[at + 1].starts_with("    "))
      meaning.append(meaning.empty() ? "" : " ").append(trim(lines[++at]));
    for (const std::string_view word : split(line.substr(0, line.find(' ')), ',')) {
      if (!word.starts_with('-') || word.starts_with("--")) found.push_back({std::string{word}, meaning});
    }
  }
  return found;
}

}  // namespace

int complete_words(std::span<const std::string> typed) {
  if (typed.empty() || std::ranges::count(typed.first(typed.size() - 1), "--") > 0) return 1;
  std::vector<std::string> command{kThisProgram};
  std::vector<Completion> known = completions_in(help_of(command));
  for (const std::string& word : typed.first(typed.size() - 1)) {
    // Only words that the help lists are passed on: `lock train --help` would run `train`.
    if (word.starts_with('-') || std::ranges::count(known, word, &Completion::word) == 0) continue;
    command.push_back(word);
    known = completions_in(help_of(command));
    // A word that has no help of its own gets the list that it was chosen from.
    if (std::ranges::count(known, word, &Completion::word) > 0)
      std::erase_if(known, [](const Completion& one) { return !one.word.starts_with('-'); });
  }
  const std::string& start = typed.back();
  std::string text;
  for (const auto& [word, meaning] : known) {
    if (word.starts_with(start) && word.starts_with('-') == start.starts_with('-'))
      text += fmt::format("{}\t{}\n", word, meaning);
  }
  print(text);
  return text.empty() ? 1 : 0;
}

}  // namespace gpuyard
