#include "cli/genv/refusal.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/arguments.h"

namespace gpuyard {

void end_with_line(std::string_view line) {
  write_all(STDERR_FILENO, fmt::format("{}\n", line));
  throw Exit{1};
}

void end_refused(const Error& error, const GpuChoice& choice) {
  if (error.fault != Fault::kRefused) throw Failure{error};
  const std::string line = choice.indices.empty()
                               ? "No available devices"
                               : fmt::format("Device {} is not available", printable(join(choice.indices, ",")));
  end_with_line(fmt::format("{}\ngpuyard: {}", line, error.message));
}

}  // namespace gpuyard
