#include "cli/top/top_command.h"

#include <langinfo.h>
#include <unistd.h>

#include <clocale>

#include "base/file.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/top/poller.h"
#include "cli/top/terminal.h"

namespace gpuyard {
namespace top {
namespace {

/// Also makes the user's locale decide the widths of characters, on this thread.
bool adopt_utf8_locale() {
  static const locale_t kUsers = ::newlocale(LC_CTYPE_MASK, "", nullptr);
  if (kUsers == nullptr) return false;
  ::uselocale(kUsers);
  return std::string_view{::nl_langinfo_l(CODESET, kUsers)} == "UTF-8";
}

Look look_for(const Options& options) {
  const std::string kind = environment_variable("TERM").value_or("dumb");
  return {.styles = ::isatty(STDOUT_FILENO) != 0 && kind != "dumb",
          .colour = !options.no_colour && !environment_variable("NO_COLOR"),
          // The kernel's console has few of the graphs' characters.
          .unicode = adopt_utf8_locale() && !options.ascii && kind != "linux"};
}

int print_once(std::span<const Feed> feeds, Look look) {
  const std::vector<Machine> machines = fetch_all(feeds, Past::kWanted);
  if (machines.size() == 1 && machines.front().error) throw Failure{{Fault::kUnavailable, *machines.front().error}};
  const int columns = to_number<int>(environment_variable("COLUMNS").value_or("")).value_or(120);
  const int width = terminal_size().value_or(Size{std::clamp(columns, 20, 1000)}).width;
  print(join(draw_printout(machines, width).lines(look), "\n") + "\n");
  return std::ranges::any_of(machines, [](const Machine& machine) { return machine.error.has_value(); }) ? 1 : 0;
}

void show_live(const std::vector<Feed>& feeds, Duration interval, Look look) {
  Terminal terminal;
  Poller poller{feeds, interval, Terminal::wake};
  View view;
  while (true) {
    const Duration pause = poller.update(instant_now());
    const Size size = terminal_size().value_or(Size{80, 24});
    if (view.scrolled > 0) view = within_bounds(view, poller.machines(), size);
    terminal.show(draw_screen(poller.machines(), view, size).lines(look));
    const auto typed = terminal.wait_for_keys(pause);
    if (!typed) return;
    for (const Key key : keys_in(*typed)) {
      if (key == Key::kQuit) return;
      const std::vector<Entry> entries = entries_of(poller.machines(), view.order);
      const Entry* doomed = confirmed_by(view, key, entries);
      view = after_key(view, key, entries);
      if (doomed == nullptr) continue;
      const Feed& feed = feeds.at(static_cast<std::size_t>(doomed->machine - poller.machines().data()));
      view.remark = feed.cancel
                        ? feed.cancel(doomed->job.id)
                        : fmt::format("On a pool, run `gpuyard remote cancel {}:{}`.", feed.name, doomed->job.id);
    }
  }
}

}  // namespace

void Options::declare(Arguments& arguments) {
  arguments.flag("--once", once, "Print one frame and exit, as when the output is not a terminal");
  arguments.option("--interval", "DURATION", interval, "Time between updates; 1s by default");
  arguments.flag("--no-color", no_colour, "Use no colour, as when NO_COLOR is set");
  arguments.flag("--ascii", ascii, "Use only ASCII, as when the locale is not UTF-8");
}

int show_machines(const std::vector<Feed>& feeds, const Options& options) {
  const Duration interval = parse_duration(options.interval.value_or("1s")).or_throw();
  if (interval < 100ms)
    throw Failure{fail(Fault::kInvalid, "--interval must be at least 100ms, not {}", quote(*options.interval))};
  const Look look = look_for(options);
  if (options.once || !look.styles || ::isatty(STDIN_FILENO) == 0) return print_once(feeds, look);
  show_live(feeds, interval, look);
  return 0;
}

}  // namespace top

int top_command(Arguments& arguments) {
  top::Options options;
  bool json = false;
  bool no_history = false;
  options.declare(arguments);
  arguments.flag("--json", json, "Print the machine's state once, as JSON");
  arguments.flag("--no-history", no_history, "With --json, leave out the recent readings, which take longest");
  arguments.parse();
  if (!json) return top::show_machines({top::local_feed()}, options);
  print(to_json(top::local_feed().fetch(no_history ? top::Past::kLeftOut : top::Past::kWanted).or_throw()) + "\n");
  return 0;
}

}  // namespace gpuyard
