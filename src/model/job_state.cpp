#include "model/job_state.h"

#include "base/text.h"

namespace gpuyard {

Result<std::vector<JobState>> parse_states(std::string_view text) {
  std::vector<JobState> states;
  const auto unreadable = [](std::string_view word) {
    std::vector<std::string> known;
    for (const auto& state : names(JobState{})) known.emplace_back(state.name);
    return fail(Fault::kInvalid, "there is no state {}: choose from {}", quote(word), join(known, ", "));
  };
  for (const std::string_view word : split(text, ',')) {
    std::string name = lower_case(trim(word));
    std::ranges::replace(name, '_', '-');  // Slurm writes OUT_OF_MEMORY.
    const auto state = from_name<JobState>(name);
    if (!state) return unreadable(word);
    if (std::ranges::count(states, *state) == 0) states.push_back(*state);
  }
  if (states.empty()) return unreadable(text);
  return states;
}

std::string states_text(std::span<const JobState> states) {
  std::vector<std::string> words;
  for (const JobState state : states) words.emplace_back(name_of(state));
  return join(words, ",");
}

}  // namespace gpuyard
