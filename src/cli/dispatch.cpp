#include <algorithm>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/output.h"

namespace gpuyard {
namespace {

std::string overview(std::string_view program, std::span<const Command> commands) {
  std::string text = fmt::format(
      "Shares a machine's GPUs, and tells how each job used them.\n\nUsage: {} COMMAND [OPTIONS]\n\n", program);
  for (const Command& command : commands) text += fmt::format("  {:12}{}\n", command.name, command.summary);
  return text + fmt::format("\n`{} COMMAND --help` tells more.\n", program);
}

struct ListedCommand {
  std::string name;
  std::string summary;
};

void describe(Json& json, ListedCommand& command) {
  json("name", command.name);
  json("summary", command.summary);
}

void print_overview(std::string_view program, std::span<const Command> commands) {
  if (!wants_json()) return print(overview(program, commands));
  std::vector<ListedCommand> listed;
  for (const Command& command : commands) listed.push_back({std::string{command.name}, std::string{command.summary}});
  print_json(JsonField{"commands", std::move(listed)});
}

int choose_and_run(std::string_view program, std::span<const Command> commands, std::span<const std::string> words) {
  if (!words.empty() && words[0] == kJsonFlag) {
    want_json();
    return choose_and_run(program, commands, words.subspan(1));
  }
  if (words.size() == 2 && words[0] == "help")
    return choose_and_run(program, commands, std::vector<std::string>{words[1], "--help"});
  if (words.empty() || words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    want_json_if_among(words);
    print_overview(program, commands);
    return 0;
  }
  const std::string name = words[0] == "--version" ? "version" : words[0];
  const auto command = std::ranges::find(commands, name, &Command::name);
  if (command == commands.end()) {
    std::vector<std::string_view> names;
    for (const Command& known : commands) names.push_back(known.name);
    want_json_if_among(words);
    tell_failure(fail(Fault::kInvalid, "there is no command {}; the nearest is '{}', and `{} --help` lists them",
                      quote(name), nearest(name, names), program));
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
    tell_failure(failure.error);
    return failure.error.fault == Fault::kInvalid ? kUsageError : 1;
  } catch (const std::exception& error) {
    tell_failure({Fault::kUnavailable, error.what()});
    return 1;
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
