#pragma once

#include <gmock/gmock.h>

#include <clocale>

#include "base/text.h"
#include "cli/top/screen.h"

namespace gpuyard::top {

constexpr WallTime kNoon{1'772'452'800s};

inline Finding starved_finding() {
  return {.code = "cpu-bound",
          .severity = Severity::kWarning,
          .title = "Waiting for the CPU",
          .evidence = "The GPU was 31 % busy while all 8 cores were.",
          .advice = "Ask for more cores, with `#SBATCH --cpus-per-task=16`, and give each of them a loader worker."};
}

/// Job `eN` is Ada's and holds GPU N, as far as there are both.
inline Picture picture_with(int gpus, int jobs) {
  Picture picture{.node = {.node = "g1", .time = kNoon, .driver = {"580.65.06", true}}};
  for (int at = 0; at < gpus; ++at) {
    GpuStatus gpu{.index = at, .uuid = fmt::format("GPU-{}", at), .name = "Simulated GPU", .simulated = true};
    gpu.utilization_percent = 31;
    gpu.memory_used = 9_GiB;
    gpu.memory_limit = 16_GiB;
    if (at < jobs) gpu.bookings.push_back({fmt::format("e{}", at), "train", "ada", kNoon - 1h});
    if (at < jobs) gpu.state = GpuState::kBooked;
    picture.node.gpus.push_back(gpu);
  }
  for (int at = 0; at < jobs; ++at) {
    picture.jobs.push_back({{fmt::format("e{}", at), 7.9, 3e9, 31, 9e9},
                            "train",
                            "ada",
                            1h,
                            fmt::format("http://g1/job/e{}", at),
                            8,
                            64_GiB,
                            {starved_finding()}});
  }
  return picture;
}

inline Machine machine_with(Picture picture, std::string name = "g1") {
  Machine machine{.name = std::move(name)};
  machine.take(std::move(picture), 3s);
  return machine;
}

inline std::vector<std::string> plain_lines(const Canvas& canvas) { return canvas.lines({.styles = false}); }

inline std::string screen_text(const std::vector<Machine>& machines, Size size = {80, 24}, const View& view = {}) {
  return join(plain_lines(draw_screen(machines, view, size)), "\n");
}

inline View after_typing(std::string_view bytes, const std::vector<Machine>& machines, View view = {}) {
  for (const Key key : keys_in(bytes)) view = after_key(view, key, entries_of(machines, view.order));
  return view;
}

struct TopScreen : testing::Test {
  TopScreen() { ::uselocale(utf8); }
  ~TopScreen() override {
    ::uselocale(LC_GLOBAL_LOCALE);
    ::freelocale(utf8);
  }
  locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
};

}  // namespace gpuyard::top
