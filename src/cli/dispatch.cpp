#include <algorithm>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/output.h"
#include "cli/suggestion.h"

namespace gpuyard {
namespace {

std::string overview(std::string_view program, std::span<const CommandGroup> groups) {
  std::string text = fmt::format(
      "Shares a machine's GPUs, and tells how each job used them.\n\nUsage: {0} COMMAND [OPTIONS]\n\n"
      "To start:\n  $ {0} run --wait -- python train.py\n",
      program);
  for (const auto& [heading, commands] : groups) {
    text += fmt::format("\n{}:\n", heading);
    for (const Command& command : commands) {
      if (!command.hidden) text += fmt::format("  {:12}{}\n", command.name, command.summary);
    }
  }
  return text + fmt::format("\n`{} COMMAND --help` shows a command's options and an example.\n", program);
}

std::vector<Command> all_in(std::span<const CommandGroup> groups) {
  std::vector<Command> all;
  for (const CommandGroup& group : groups) all.insert(all.end(), group.commands.begin(), group.commands.end());
  return all;
}

Error no_such_command(std::string_view program, std::span<const Command> commands, const std::string& word) {
  std::vector<std::string_view> names{"help"};
  for (const Command& known : commands) {
    if (!known.hidden) names.push_back(known.name);
  }
  std::string remedy;
  if (const auto meant = command_meant(word, names)) {
    remedy = fmt::format("Did you mean `{} {}`? ", program, *meant);
  } else if (word.starts_with('-')) {
    remedy = fmt::format("Options go after the command, as in `{} run --gpus 1 -- COMMAND`. ", program);
  } else if (word.starts_with("python") || word.find_first_of("./") != std::string::npos) {
    remedy = fmt::format("To run a program on a GPU, write `{} run -- COMMAND`. ", program);
  }
  return fail(Fault::kInvalid, "there is no command {}. {}`{} --help` lists the commands", quote(word), remedy,
              program);
}

struct ListedCommand {
  std::string name;
  std::string summary;
};

void describe(Json& json, ListedCommand& command) {
  json("name", command.name);
  json("summary", command.summary);
}

void print_overview(std::string_view program, std::span<const CommandGroup> groups) {
  if (!wants_json()) return print_wrapped(overview(program, groups));
  std::vector<ListedCommand> listed;
  for (const Command& command : all_in(groups))
    listed.push_back({std::string{command.name}, std::string{command.summary}});
  print_json(JsonField{"commands", std::move(listed)});
}

int choose_and_run(std::string_view program, std::span<const CommandGroup> groups, std::span<const std::string> words) {
  if (!words.empty() && words[0] == kJsonFlag) {
    want_json();
    return choose_and_run(program, groups, words.subspan(1));
  }
  if (words.size() > 1 && words[0] == "help" && words[1] != kJsonFlag) {
    // Only the command's name, since in `help run train` the flag would go to `train`.
    return choose_and_run(program, groups, std::vector<std::string>{words[1], "--help"});
  }
  if (words.empty() || words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    want_json_if_among(words);
    print_overview(program, groups);
    return 0;
  }
  const std::string name = words[0] == "--version" ? "version" : words[0];
  const std::vector<Command> commands = all_in(groups);
  const auto command = std::ranges::find(commands, name, &Command::name);
  if (command == commands.end()) {
    want_json_if_among(words);
    tell_failure(no_such_command(program, commands, name));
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

int dispatch(std::string_view program, std::span<const CommandGroup> groups, std::span<const std::string> words) {
  return exit_status_of([&] { return choose_and_run(program, groups, words); });
}

int run_alone(const Command& command, std::span<const std::string> words) {
  Arguments arguments{std::string{command.name}, std::string{command.summary}, words};
  return exit_status_of([&] { return command.run(arguments); });
}

}  // namespace gpuyard
