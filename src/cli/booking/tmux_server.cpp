#include "cli/booking/tmux_server.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/captured_run.h"

namespace gpuyard {

Result<> check_for_running_tmux(const std::vector<std::string>& command) {
  constexpr auto kStarters = std::to_array<std::string_view>({"new", "new-session"});
  if (std::filesystem::path{command.front()}.filename() != "tmux") return {};
  const auto starter = std::ranges::find_first_of(command, kStarters);
  const auto detaches = [](const std::string& word) { return word.starts_with("-d") || word.starts_with("-Ad"); };
  if (std::none_of(starter, command.end(), detaches)) return {};
  std::vector<std::string> question{command.begin(), starter};
  question.emplace_back("has-session");
  const auto answer = run_captured(question);
  if (!answer || !answer->succeeded) return {};
  return fail(Fault::kInvalid,
              "a tmux server is running already, and would start this outside the job, with no GPU booked. Put `run` "
              "inside: `tmux new -d 'gpuyard run -- COMMAND'`");
}

}  // namespace gpuyard
