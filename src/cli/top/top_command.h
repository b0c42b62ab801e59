#pragma once

#include "cli/arguments.h"
#include "cli/top/feed.h"

namespace gpuyard {
namespace top {

/// The flags of any command that shows the screen.
struct Options {
  bool once = false;
  bool no_colour = false;
  bool ascii = false;
  std::optional<std::string> interval;

  void declare(Arguments& arguments);
};

/// Shows the machines until told to quit, or prints one frame where there is no terminal for that. Gives the exit
/// status, which is 1 if that frame lacks a machine.
int show_machines(const std::vector<Feed>& feeds, const Options& options);

}  // namespace top

int top_command(Arguments& arguments);

}  // namespace gpuyard
