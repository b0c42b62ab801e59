#include "base/captured_run.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/child.h"
#include "base/text.h"

namespace gpuyard {

Result<CapturedRun> run_captured(const std::vector<std::string>& words, std::string_view input, Bytes most_output) {
  // Files for two of the streams, so that neither side can block on one while the other waits on the next.
  const UniqueFd given{::memfd_create("input", MFD_CLOEXEC)};
  const UniqueFd errors{::memfd_create("errors", MFD_CLOEXEC)};
  if (!given || !errors || !write_all(given.get(), input)) return fail_errno("cannot run {}", printable(words.at(0)));
  auto pipe = open_pipe();
  if (!pipe) return pipe.error();
  auto& [reading, writing] = *pipe;
  ::lseek(given.get(), 0, SEEK_SET);
  const auto child = start_child({.program = words.at(0),
                                  .arguments = words,
                                  .streams = {given.get(), writing.get(), errors.get()},
                                  .session = ChildSpec::Session::kParents});
  if (!child) return fail(Fault::kNotFound, "{}; install it", child.error().message);
  writing = {};
  std::string output = read_rest(reading, most_output.count + 1).value_or("");
  reading = {};
  const int status = await_child(*child);
  if (output.size() > most_output.count) return fail(Fault::kRefused, "its answer is over {}", size_text(most_output));
  ::lseek(errors.get(), 0, SEEK_SET);
  return CapturedRun{status == 0, std::move(output), read_rest(errors).value_or("")};
}

}  // namespace gpuyard
