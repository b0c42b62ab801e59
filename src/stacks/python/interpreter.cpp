#include "stacks/python/interpreter.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "stacks/python/exported_symbols.h"
#include "stacks/python/published_offsets.h"

namespace gpuyard::python {
namespace {

constexpr std::size_t kMostCandidates = 6;

/// Where the files start that may hold an interpreter.
struct Candidates {
  std::vector<Address> programs;
  std::vector<Address> libraries;
};

void add_candidate(std::vector<Address>& starts, Address start) {
  if (start != 0 && starts.size() < kMostCandidates && std::ranges::find(starts, start) == starts.end())
    starts.push_back(start);
}

/// A program can have any name. It is the first file, or the one before the heap: with an unlimited stack, as is usual
/// on clusters, the libraries lie below it.
Candidates candidates_in(std::string_view maps) {
  Candidates found;
  Address latest = 0;
  std::string_view latest_path;
  for (const std::string_view line : split(maps, '\n')) {
    const std::size_t slash = line.find('/');
    if (slash == std::string_view::npos) {
      if (line.ends_with("[heap]")) add_candidate(found.programs, latest);
      continue;
    }
    // The file's offset follows the range and four letters of permissions.
    const std::size_t offset = line.find(' ') + 6;
    const std::string_view path = line.substr(slash);
    if (offset >= slash || !line.substr(offset).starts_with("00000000 ") || path == latest_path) continue;

    const bool is_first = latest_path.empty();
    std::from_chars(line.begin(), line.end(), latest, 16);
    latest_path = path;
    const std::string_view name = path.substr(path.rfind('/') + 1);
    if (name.starts_with("libpython")) {
      add_candidate(found.libraries, latest);
    } else if (is_first || name.starts_with("python")) {
      add_candidate(found.programs, latest);
    }
  }
  return found;
}

/// Looks symbols up as the loader does: in the program first, which may have its own copy of a library's variable.
class PythonSymbols {
 public:
  static std::optional<PythonSymbols> among(BoundedMemory& memory, const Candidates& candidates) {
    PythonSymbols symbols;
    for (const Address start : candidates.programs) {
      if (const auto file = ExportedSymbols::at(memory, start)) symbols.files_.push_back(*file);
    }
    if (symbols.find(kInEveryVersion)) return symbols;
    for (const Address start : candidates.libraries) {
      const auto file = ExportedSymbols::at(memory, start);
      if (!file || !file->find(kInEveryVersion)) continue;
      symbols.files_.push_back(*file);
      return symbols;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Address> find(std::string_view name) const {
    for (const ExportedSymbols& file : files_) {
      if (const auto address = file.find(name)) return address;
    }
    return std::nullopt;
  }

 private:
  static constexpr std::string_view kInEveryVersion = "Py_IsInitialized";
  std::vector<ExportedSymbols> files_;
};

Error unsupported(std::string_view what) {
  return fail(Fault::kUnavailable, "this is {}; stacks can be read from standard releases of CPython 3.{} to 3.{}",
              what, kOldestMinor, kNewestMinor);
}

Result<Layout> layout_by_version(BoundedMemory& memory, const PythonSymbols& symbols) {
  const auto stated = symbols.find("Py_Version");
  if (!stated) {
    // Each of these functions came with that version.
    if (symbols.find("PyType_GetName")) return unsupported("a pre-release of Python 3.11");
    if (symbols.find("Py_NewRef")) return *layout_of(10);
    if (symbols.find("PyCMethod_New")) return *layout_of(9);
    return unsupported("Python 3.8 or older");
  }
  struct Version {
    std::uint8_t release, patch, minor, major;
  };
  constexpr std::uint8_t kFinalRelease = 0xf0;
  const auto version = memory.read(*stated, sizeof(Version)).at<Version>(0);
  if (version.major == 0) return fail(Fault::kStarting, "Python is still being loaded");
  const auto layout = layout_of(version.minor);
  const std::string name = fmt::format("Python {}.{}", version.major, version.minor);
  if (version.major != 3 || !layout) return unsupported(name);
  if (version.release != kFinalRelease) return unsupported("a pre-release of " + name);
  return *layout;
}

Error unknown_build(const Layout& layout) {
  return unsupported(fmt::format("a build of Python 3.{} with an unknown memory layout", layout.minor));
}

/// Offsets in the runtime and the interpreter are taken from the process's table, since a patch release may move them.
/// The table lacks some offsets in frames and code, so those that it has must be ours.
Result<Layout> with_published_offsets(Layout layout, const Block& table) {
  constexpr Address kLargestOffset = 1U << 20U;
  if (table.at(0) != kPublishedCookie) return unknown_build(layout);
  if (table.at(kPublishedFreeThreaded) != 0)
    return unsupported(fmt::format("a free-threaded build of Python 3.{}", layout.minor));
  for (const PublishedOffset& offset : published_offsets(layout)) {
    if (table.at(offset.place(layout)) != offset.value) return unknown_build(layout);
  }
  if (table.at(kPublishedInterpreters) > kLargestOffset || table.at(kPublishedThreads) > kLargestOffset)
    return unknown_build(layout);

  // The pointer to the main interpreter follows the head of the list of interpreters.
  const Layout::Offset distance = layout.runtime.main_thread_id - layout.runtime.main_interpreter;
  layout.runtime.main_interpreter = table.at<Layout::Offset>(kPublishedInterpreters) + sizeof(Address);
  layout.runtime.main_thread_id = layout.runtime.main_interpreter + distance;
  layout.interpreter.threads = table.at<Layout::Offset>(kPublishedThreads);
  return layout;
}

Result<Interpreter> identify(BoundedMemory& memory, const PythonSymbols& symbols) {
  auto layout = layout_by_version(memory, symbols);
  if (!layout) return layout.error();
  if (symbols.find("_Py_NegativeRefcount"))
    return unsupported(fmt::format("a debug build of Python 3.{}", layout->minor));

  const Address runtime = symbols.find("_PyRuntime").value_or(0);
  if (runtime == 0) return unknown_build(*layout);
  if (layout->minor >= kFirstToPublish) layout = with_published_offsets(*layout, memory.read(runtime, kPublishedSize));
  if (!layout) return layout.error();
  return Interpreter{.layout = *layout,
                     .runtime = runtime,
                     .code_type = symbols.find("PyCode_Type").value_or(0),
                     .frame_type = symbols.find("PyFrame_Type").value_or(0),
                     .text_type = symbols.find("PyUnicode_Type").value_or(0),
                     .bytes_type = symbols.find("PyBytes_Type").value_or(0),
                     .tuple_type = symbols.find("PyTuple_Type").value_or(0)};
}

}  // namespace

Result<Interpreter> find_interpreter(BoundedMemory& memory, std::string_view maps) {
  const Candidates candidates = candidates_in(maps);
  const auto symbols = PythonSymbols::among(memory, candidates);
  if (!symbols && !candidates.libraries.empty()) return fail(Fault::kStarting, "Python is still being loaded");
  if (!symbols) return fail(Fault::kNotFound, "the process does not run CPython");

  auto found = identify(memory, *symbols);
  if (!found) return found;
  const Layout& layout = found->layout;
  const auto pointer = [&memory](Address address) { return memory.read(address, sizeof(Address)).at(0); };
  const Address main = pointer(found->runtime + layout.runtime.main_interpreter);
  if (main == 0) return fail(Fault::kStarting, "Python has not started yet");
  // A fork of CPython that adds fields to its code objects or to every object shows here.
  if (pointer(found->code_type + kTypeInstanceSize) != layout.code.size) return unknown_build(layout);
  if (pointer(main + layout.interpreter.threads) == 0) return fail(Fault::kStarting, "Python has not started yet");
  return found;
}

}  // namespace gpuyard::python
