#include "cli/suggestion.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gpuyard {
namespace {

struct Synonyms {
  std::string_view command;
  std::string_view words;
};

// A word may stand twice, since `jobs` is a command and `ps` a subcommand.
constexpr auto kSynonyms = std::to_array<Synonyms>({
    {"cancel", "kill stop abort terminate rm remove delete scancel"},
    {"jobs", "ps ls list history sacct"},
    {"ps", "ls list"},
    {"queue", "squeue"},
    {"submit", "sbatch batch"},
    {"run", "srun exec start launch"},
    {"activate", "salloc book alloc allocate"},
    {"logs", "tail output"},
    {"report", "show info inspect seff"},
    {"gpus", "sinfo smi nvidia-smi free who"},
    {"top", "watch htop nvtop nvitop"},
    {"rerun", "retry restart resubmit requeue"},
});

}  // namespace

std::optional<std::string_view> command_meant(std::string_view word, std::span<const std::string_view> names) {
  const std::string typed = lower_case(word);
  for (const auto& [command, words] : kSynonyms) {
    if (std::ranges::count(split(words, ' '), typed) > 0 && std::ranges::count(names, command) > 0) return command;
  }
  constexpr std::size_t kShortestStart = 3;
  const auto starts_so = [&](std::string_view name) { return name.starts_with(typed); };
  if (typed.size() >= kShortestStart && std::ranges::count_if(names, starts_so) == 1)
    return *std::ranges::find_if(names, starts_so);
  return misspelling_of(typed, names);
}

}  // namespace gpuyard
