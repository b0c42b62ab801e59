// The memory of a Python process. Random bytes would fail the first check of a type, so an input instead supplies the
// bytecode and the line table of a sound interpreter, and changes to its memory that take effect while it is read.

#include <cstdlib>

#include "base/text.h"
#include "parser.h"
#include "python_stacks/fake_python.h"

namespace gpuyard {
namespace {

struct MemoryChange {
  std::uint8_t after_reads;
  std::uint8_t is_pointer;  // Whether `value` is a place in the memory, or a byte.
  std::uint16_t place;
  std::uint16_t value;
};

/// Takes a length and that many bytes off the front of `input`.
std::string take_counted(std::string_view& input) {
  if (input.empty()) return {};
  std::string taken{input.substr(1, static_cast<unsigned char>(input.front()))};
  input.remove_prefix(1 + taken.size());
  return taken;
}

void make_change(python::FakePython& fake, const MemoryChange& change) {
  constexpr auto kStart = python::FakePython::kStart;
  const std::size_t place = change.place % (fake.bytes.size() - sizeof kStart);
  if (change.is_pointer % 2 == 1) {
    fake.put(kStart + place / 8 * 8, kStart + change.value % fake.bytes.size() / 8 * 8);
  } else {
    fake.put<std::uint8_t>(kStart + place, change.value);
  }
}

void check_stack(const PythonStack& stack) {
  const auto is_sound = [](const PythonFrame& frame) {
    return frame.line >= 0 && valid_utf8(frame.file) == frame.file && valid_utf8(frame.function) == frame.function;
  };
  if (stack.frames.empty() == (stack.outcome == PythonStack::Outcome::kRead) || stack.frames.size() > 256 ||
      !std::ranges::all_of(stack.frames, is_sound) || valid_utf8(stack.callee) != stack.callee)
    std::abort();
}

/// The version, a position, the bytecode, the line table, more lines of `maps`, and then the changes.
void read_python_memory(std::string_view input) {
  if (input.size() < 2) return;
  constexpr int kVersions = python::kNewestMinor - python::kOldestMinor + 1;
  python::FakePython fake{python::kOldestMinor + static_cast<unsigned char>(input[0]) % kVersions};
  const int position = static_cast<unsigned char>(input[1]) % 128 - 1;
  input.remove_prefix(2);
  const auto code = fake.add_code({.name = "step", .bytecode = take_counted(input), .line_table = take_counted(input)});
  const std::string maps = std::string{python::FakePython::kMaps} + take_counted(input);
  const auto caller = fake.add_code({.name = "train"});
  for (const std::uint64_t thread : {0, 1}) {
    if (thread != 0) fake.start_thread(thread);
    fake.push_frame(caller);
    fake.move_frame(fake.push_frame(code), code, position);
  }
  fake.export_symbols(fake.symbols, position % 2 == 0);

  std::multimap<int, MemoryChange> changes;
  for (MemoryChange change{}; input.size() >= sizeof change; input.remove_prefix(sizeof change)) {
    std::memcpy(&change, input.data(), sizeof change);
    changes.emplace(change.after_reads, change);
  }
  fake.before_read = [&](std::uint64_t) {
    while (!changes.empty() && changes.begin()->first < fake.reads)
      make_change(fake, changes.extract(changes.begin()).mapped());
  };
  const auto reader = PythonReader::open(fake, maps).or_throw();
  check_stack(reader->main_thread());
  std::ranges::for_each(reader->other_threads(), check_stack);
  check_stack(reader->main_thread());
}

}  // namespace

std::vector<Parser> python_memory_parsers() {
  const auto counted_bytes = [](const std::string& bytes) { return static_cast<char>(bytes.size()) + bytes; };
  std::vector<std::string> examples;
  for (int minor = python::kOldestMinor; minor <= python::kNewestMinor; ++minor) {
    const python::FakePython fake{minor};
    examples.push_back(
        std::string{static_cast<char>(minor - python::kOldestMinor), static_cast<char>(fake.call_position() + 1)} +
        counted_bytes(fake.call_and_return()) + counted_bytes("\xe8\x45\x01\xdf\x02\x03") +
        counted_bytes("7f0000000000-7f0000001000 r--p 00000000 08:01 8 /lib/libpython3.so\n0-1 [heap]\n") +
        std::string(4 * sizeof(MemoryChange), '\x60'));
  }
  return {{"python-memory", examples, read_python_memory}};
}

}  // namespace gpuyard
