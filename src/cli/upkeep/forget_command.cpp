#include <unistd.h>

#include "api/client.h"
#include "api/upkeep_messages.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/json_output.h"
#include "cli/upkeep/upkeep_commands.h"

namespace gpuyard {
namespace {

/// `3 jobs and 1 enforcement record of 'ada' from PATH`
std::string forgotten_text(const Forgotten& found) {
  std::string text =
      fmt::format("{} and {} of {} from {}", counted(found.jobs, "job"), counted(found.incidents, "enforcement record"),
                  quote(found.user), printable(found.history));
  if (!found.files.empty()) text += fmt::format(", and the whole of {}", printable(join(found.files, ", ")));
  return text;
}

void confirm_erasure(const Forgotten& found) {
  if (::isatty(STDIN_FILENO) == 0)
    throw Failure{fail(Fault::kRefused, "this would erase {}, permanently: add --yes to do it", forgotten_text(found))};
  write_all(STDERR_FILENO, fmt::format("Erase {}, permanently? [y/N] ", forgotten_text(found)));
  // A terminal gives one line to each read.
  std::array<char, 256> line{};
  const ssize_t length = std::max<ssize_t>(0, ::read(STDIN_FILENO, line.data(), line.size()));
  const std::string answer = lower_case(trim({line.data(), static_cast<std::size_t>(length)}));
  if (answer != "y" && answer != "yes") throw Failure{fail(Fault::kRefused, "nothing was erased")};
}

}  // namespace

int forget_command(Arguments& arguments) {
  std::optional<std::string> user;
  bool agreed = false;
  arguments.option("--user", "USER", user, "Whose jobs to erase, by the name that `gpuyard jobs` shows");
  arguments.flag("--yes", agreed, "Do not ask first");
  const SocketFlag socket{arguments};
  arguments.parse();
  if (!user) throw Failure{fail(Fault::kInvalid, "name the user to forget with --user")};
  Client client{socket.locations()};
  // The history's file is written anew, which takes a while if it is large.
  const auto ask = [&](bool erase) { return client.ask_for<Forgotten>(ForgetRequest{*user, erase}, 1h).or_throw(); };
  if (!agreed) confirm_erasure(ask(false));
  const Forgotten done = ask(true);
  if (done.jobs == 0) say("this history had no job of {}: if it should have, check the spelling", quote(*user));
  print(wants_json() ? to_json(done) + "\n" : fmt::format("Erased {}.\n", forgotten_text(done)));
  return 0;
}

}  // namespace gpuyard
