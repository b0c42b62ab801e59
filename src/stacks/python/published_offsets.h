#pragma once

// From 3.13 the runtime starts with a table of offsets for debuggers, `_Py_DebugOffsets`. These are places in it.

#include <array>

#include "stacks/python/layout.h"

namespace gpuyard::python {

constexpr int kFirstToPublish = 13;
constexpr std::uint64_t kPublishedCookie = 0x7970'6775'6265'6478;  // "xdebugpy"
constexpr std::size_t kPublishedFreeThreaded = 16;
constexpr std::size_t kPublishedInterpreters = 40;
constexpr std::size_t kPublishedThreads = 72;
constexpr std::size_t kPublishedSize = 648;  // As far as it is read.

struct PublishedOffset {
  std::array<std::size_t, kNewestMinor - kFirstToPublish + 1> places;  // By version.
  Layout::Offset value;

  [[nodiscard]] std::size_t place(const Layout& layout) const { return places.at(layout.minor - kFirstToPublish); }
};

/// What the table holds in a build with this layout.
inline auto published_offsets(const Layout& layout) {
  return std::to_array<PublishedOffset>({
      {{168, 192}, kThreadNext},
      {{176, 200}, kThreadInterpreter},
      {{184, 208}, layout.thread.frame},
      {{192, 216}, layout.thread.id},
      {{208, 232}, layout.thread.stack_chunk},
      {{232, 256}, layout.frame.previous},
      {{240, 264}, layout.frame.code},
      {{248, 272}, layout.frame.instruction},
      {{264, 288}, layout.frame.state},
      {{280, 320}, layout.code.file},
      {{288, 328}, layout.code.name},
      {{304, 344}, layout.code.line_table},
      {{312, 352}, layout.code.first_line},
      {{344, 384}, layout.code.bytecode},
      {{360, 408}, kObjectType},
      {{560, 640}, layout.objects.ascii_text},
  });
}

}  // namespace gpuyard::python
