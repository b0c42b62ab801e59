#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace gpuyard {
namespace {

std::string overview(std::string_view program, std::span<const Command> commands) {
  std::string text = fmt::format(
      "Shares a machine's GPUs, and tells how each job used them.\n\nUsage: {} COMMAND [OPTIONS]\n\n", program);
  for (const Command& command : commands) text += fmt::format("  {:12}{}\n", command.name, command.summary);
  return text + fmt::format("\n`{} COMMAND --help` tells more.\n", program);
}

int choose_and_run(std::string_view program, std::span<const Command> commands, std::span<const std::string> words) {
  if (words.size() == 2 && words[0] == "help")
    return choose_and_run(program, commands, std::vector<std::string>{words[1], "--help"});
  if (words.empty() || words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    print(overview(program, commands));
    return 0;
  }
  const std::string name = words[0] == "--version" ? "version" : words[0];
  const auto command = std::ranges::find(commands, name, &Command::name);
  if (command == commands.end()) {
    std::vector<std::string_view> names;
    for (const Command& known : commands) names.push_back(known.name);
    say("there is no command {}; the nearest is '{}', and `{} --help` lists them", quote(name), nearest(name, names),
        program);
    return kUsageError;
  }
  Arguments arguments{fmt::format("{} {}", program, name), std::string{command->summary}, words.subspan(1)};
  return command->run(arguments);
}

}  // namespace

int exit_status_of(const std::function<int()>& work) {
  try {
    return work();
  } catch (const Exit& exit) {
    return exit.status;
  } catch (const Failure& failure) {
    say("{}", failure.error.message);
    return failure.error.fault == Fault::kInvalid ? kUsageError : 1;
  }
}

int dispatch(std::string_view program, std::span<const Command> commands, std::span<const std::string> words) {
  return exit_status_of([&] { return choose_and_run(program, commands, words); });
}

int run_alone(const Command& command, std::span<const std::string> words) {
  Arguments arguments{std::string{command.name}, std::string{command.summary}, words};
  return exit_status_of([&] { return command.run(arguments); });
}

}  // namespace gpuyard
