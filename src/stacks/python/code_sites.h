#pragma once

#include <map>
#include <memory>
#include <string>

#include "stacks/python/frame_chain.h"

namespace gpuyard::python {

/// What there is to say about one instruction of one code object.
struct Site {
  PythonFrame frame;
  std::string callee;
  bool leaves = false;            // See Instruction.
  bool is_prologue = false;       // Python's own tracebacks leave out a frame that has not got further.
  std::size_t function_hash = 0;  // Of the file and the function.

  // What repeated walks have shown.
  std::vector<std::size_t> seen_calling;  // The hashes of functions.
  bool seen_outermost = false;
};

/// Reads sites, and keeps a bounded number of them.
class CodeSites {
 public:
  CodeSites(BoundedMemory& memory, const Interpreter& python) : memory_(memory), python_(python) {}

  /// Null unless the frame points into a code object. `depth` is 0 for the innermost frame.
  std::shared_ptr<Site> at(const FrameLink& link, std::size_t depth);

 private:
  /// The fields of a code object that never change while it lives.
  struct CodeHeader {
    Address file, name, names, line_table, bytecode;
    std::uint64_t length;
    std::int32_t first_line, first_traceable;
    std::uint32_t flags, serial_number;
    bool operator==(const CodeHeader&) const = default;
  };

  struct Entry {
    CodeHeader header;
    std::shared_ptr<Site> site;
    bool was_used_again = false;
  };

  std::optional<CodeHeader> read_header(Address code);
  std::optional<PythonFrame> read_frame(const CodeHeader& header, std::int64_t position);
  std::shared_ptr<Site> read_site(const CodeHeader& header, std::int64_t position);
  bool is_still_right(const Entry& entry, std::int64_t position, std::size_t depth);
  void make_room();

  BoundedMemory& memory_;
  const Interpreter& python_;
  std::map<std::pair<Address, std::int64_t>, Entry> entries_;  // By code and position.
};

}  // namespace gpuyard::python
