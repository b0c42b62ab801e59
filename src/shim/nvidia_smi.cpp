#include "shim/nvidia_smi.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "base/log.h"
#include "base/text.h"
#include "shim/frame.h"
#include "shim/wrapped.h"

namespace gpuyard {
namespace shim {
namespace {

constexpr int kNotInstalled = 127;

/// The real tool's loop ends with 0 on Ctrl-C. Nothing here needs cleaning up: a child dies with us.
void end_loop_on(int signal) {
  if (std::signal(signal, [](int) { ::_exit(0); }) == SIG_IGN) std::signal(signal, SIG_IGN);
}

/// False as soon as nobody reads the output any more.
bool wait_until(Instant due, int output) {
  pollfd closed{.fd = output};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(due - instant_now()).count();
  return ::poll(&closed, 1, static_cast<int>(std::clamp<std::int64_t>(left, 0, INT_MAX))) <= 0;
}

/// The loop is ours, with a run of the real tool for each frame: its own loop would buffer frames in the pipe, mark
/// no end to them, and stay on the GPUs that it began with.
int show_frames(const RealTool& tool, const Question& question, HoldingSource& source, Holding holding) {
  const UniqueFd file = question.file ? open_file(*question.file, O_WRONLY | O_CREAT | O_TRUNC, 0666) : UniqueFd{};
  if (question.file && !file) throw Failure{fail_errno("cannot write {}", quote(*question.file))};
  const int output = file ? file.get() : STDOUT_FILENO;
  if (question.period) {
    end_loop_on(SIGINT);
    end_loop_on(SIGPIPE);
  }
  const bool has_header = !question.csv.fields.empty() && question.csv.has_header;
  std::optional<std::string> last_note;
  Instant due = instant_now();
  for (bool first = true;; first = false) {
    ViewFrame frame = make_frame(tool, question, holding, source);
    if (!first && has_header && frame.status == 0) frame.text.erase(0, frame.text.find('\n') + 1);
    if (!write_all(output, frame.text)) {
      if (errno == EPIPE) return frame.status;
      throw Failure{fail_errno("cannot write nvidia-smi's output")};
    }
    if (frame.note && frame.note != last_note) say("{}", *frame.note);
    last_note = frame.note;
    if (!question.period || frame.status != 0) return frame.status;
    due = std::max(due + *question.period, instant_now());
    if (!wait_until(due, output)) return 0;
    holding = source.ask().value_or(Holding{});
  }
}

}  // namespace
}  // namespace shim

int nvidia_smi_main(std::span<const std::string> words) {
  const bool bypass = shim::is_bypassed();
  const auto tool = shim::RealTool::find();
  if (!tool) {
    say("{}", tool.error().message);
    return shim::kNotInstalled;
  }
  const auto question = bypass ? std::nullopt : shim::read_question(words);
  shim::HoldingSource source;
  auto holding = question ? source.ask() : std::nullopt;
  if (question && (!holding || holding->gpus.empty())) source.tell_of_wall(holding.has_value());
  if (!holding) return tool->become(words);
  return shim::show_frames(*tool, *question, source, std::move(*holding));
}

}  // namespace gpuyard
