#include "cli/genv/refusal.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/json_output.h"

namespace gpuyard {

void end_with_line(Fault fault, std::string_view line, std::string_view advice) {
  write_all(STDERR_FILENO, fmt::format("{}\n", line));
  if (!advice.empty()) say("{}", advice);
  print_json_failure({fault, std::string{advice.empty() ? trim(line) : advice}});
  throw Exit{1};
}

void end_refused(const Error& error, const GpuChoice& choice) {
  if (error.fault != Fault::kRefused) throw Failure{error};
  const std::string line = choice.indices.empty()
                               ? "No available devices"
                               : fmt::format("Device {} is not available", printable(join(choice.indices, ",")));
  end_with_line(error.fault, line, error.message);
}

}  // namespace gpuyard
