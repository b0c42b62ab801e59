#include "cli/output.h"

#include <unistd.h>

#include "base/file.h"

namespace gpuyard {

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) throw Failure{fail_errno("cannot write the output")};
}

void print_wrapped(std::string_view text) { print(wrapped_text(text, stdout_width())); }

std::size_t stdout_width() { return terminal_width(STDOUT_FILENO); }

}  // namespace gpuyard
