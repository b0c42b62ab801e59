#pragma once

#include <cstdint>
#include <optional>

namespace gpuyard::python {

/// Where one version of CPython keeps what the reader needs, in a 64-bit build with the GIL. The numbers are offsets
/// in bytes, as tables/print_layout.c prints them. A field that a version lacks is 0.
struct Layout {
  using Offset = std::uint32_t;

  int minor = 0;  // 12 for Python 3.12.

  struct Runtime {
    Offset main_interpreter, main_thread_id;
  } runtime{};

  struct Interpreter {
    Offset threads;
  } interpreter{};

  struct Thread {
    Offset id;
    Offset frame;         // In 3.11 and 3.12 it leads to a C frame, which points to the frame.
    Offset c_frame_link;  // Within that C frame.
    Offset stack_chunk;
  } thread{};

  struct Frame {
    Offset previous, code, instruction;
    Offset state;  // Before 3.11 whether it runs, and later who owns it.
    Offset size;   // Up to the variables.
  } frame{};

  struct Code {
    Offset flags, first_line, names, file, name, line_table;
    Offset bytecode;  // Before 3.11 a pointer to a bytes object, and later the instructions themselves.
    Offset first_traceable, serial_number;
    Offset size;
  } code{};

  struct Objects {
    Offset ascii_text, other_text, tuple_items;
  } objects{};

  /// From 3.11 a frame is no object, and lies on a stack of the thread's own.
  [[nodiscard]] bool has_frame_objects() const { return minor < 11; }
  [[nodiscard]] bool has_c_frames() const { return minor == 11 || minor == 12; }
  /// From 3.12 the interpreter links in a frame without code whenever C calls it.
  [[nodiscard]] bool has_entry_frames() const { return minor >= 12; }
};

// The same in every version.
constexpr Layout::Offset kObjectType = 8;
constexpr Layout::Offset kObjectLength = 16;
constexpr Layout::Offset kBytesContent = 32;
constexpr Layout::Offset kTextState = 32;
constexpr Layout::Offset kTypeInstanceSize = 32;
constexpr Layout::Offset kThreadNext = 8;
constexpr Layout::Offset kThreadInterpreter = 16;

constexpr int kOldestMinor = 9;
constexpr int kNewestMinor = 14;

std::optional<Layout> layout_of(int minor);

}  // namespace gpuyard::python
