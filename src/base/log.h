#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include "base/file.h"
#include "base/terminal_text.h"

namespace gpuyard {

/// One message on stderr, wrapped if that is a terminal. It is one write, so that those of several threads and
/// processes do not mix.
template <class... Args>
void say(fmt::format_string<Args...> text, Args&&... args) {
  write_all(STDERR_FILENO, wrapped_text("gpuyard: " + fmt::format(text, std::forward<Args>(args)...) + "\n",
                                        terminal_width(STDERR_FILENO)));
}

}  // namespace gpuyard
