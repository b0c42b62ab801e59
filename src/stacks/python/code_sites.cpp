#include "stacks/python/code_sites.h"

#include <algorithm>

#include "stacks/python/bytecode.h"
#include "stacks/python/line_table.h"
#include "stacks/python/objects.h"

namespace gpuyard::python {
namespace {

constexpr std::size_t kMostSites = 384;
constexpr std::size_t kLongestLineTable = 256U << 10U;
constexpr std::int64_t kFurthestDecoded = 16384;  // Beyond this position no callee is named.
constexpr std::int64_t kFurthestPosition = 1U << 28U;
constexpr std::size_t kFramesAlwaysCompared = 4;
constexpr std::uint32_t kIsFunction = 1;  // CO_OPTIMIZED

}  // namespace

std::shared_ptr<Site> CodeSites::at(const FrameLink& link, std::size_t depth) {
  if (link.position < -1 || link.position > kFurthestPosition) return nullptr;
  const auto header = read_header(link.code);
  if (!header) return nullptr;
  const std::pair key{link.code, link.position};
  if (const auto known = entries_.find(key); known != entries_.end()) {
    Entry& entry = known->second;
    if (entry.header == *header && is_still_right(entry, link.position, depth)) {
      entry.was_used_again = true;
      return entry.site;
    }
    entries_.erase(known);
  }
  auto site = read_site(*header, link.position);
  // The code may have been freed meanwhile, and then its strings may be others.
  if (!site || read_header(link.code) != header) return nullptr;
  make_room();
  entries_.emplace(key, Entry{*header, site});
  return site;
}

std::optional<CodeSites::CodeHeader> CodeSites::read_header(Address code) {
  const Layout& layout = python_.layout;
  const Block block = memory_.read(code, layout.code.size);
  if (!block || block.at(kObjectType) != python_.code_type) return std::nullopt;
  CodeHeader header{.file = block.at(layout.code.file),
                    .name = block.at(layout.code.name),
                    .names = block.at(layout.code.names),
                    .line_table = block.at(layout.code.line_table),
                    .first_line = block.at<std::int32_t>(layout.code.first_line),
                    .flags = block.at<std::uint32_t>(layout.code.flags)};
  if (layout.has_frame_objects()) {
    header.bytecode = block.at(layout.code.bytecode);
    return header;
  }
  header.bytecode = code + layout.code.bytecode;
  header.length = block.at(kObjectLength);
  header.first_traceable = block.at<std::int32_t>(layout.code.first_traceable);
  if (layout.code.serial_number != 0) header.serial_number = block.at<std::uint32_t>(layout.code.serial_number);
  return header;
}

std::optional<PythonFrame> CodeSites::read_frame(const CodeHeader& header, std::int64_t position) {
  auto file = read_text(memory_, python_, header.file);
  auto function = read_text(memory_, python_, header.name);
  const auto table = read_bytes(memory_, python_, header.line_table, kLongestLineTable);
  if (!file || !function || !table) return std::nullopt;
  PythonFrame frame{std::move(*file), std::move(*function)};
  if (table->bytes().size() < kLongestLineTable) {
    const auto unit = static_cast<std::uint32_t>(std::max<std::int64_t>(position, 0));
    frame.line = line_at(python_.layout.minor, *table, header.first_line, unit);
  }
  return frame;
}

std::shared_ptr<Site> CodeSites::read_site(const CodeHeader& header, std::int64_t position) {
  const Layout& layout = python_.layout;
  Address bytecode = header.bytecode;
  std::uint64_t length = header.length;
  if (layout.has_frame_objects()) {
    const Block bytes = memory_.read(bytecode, kBytesContent);
    if (!bytes || bytes.at(kObjectType) != python_.bytes_type) return nullptr;
    bytecode += kBytesContent;
    length = bytes.at(kObjectLength) / 2;
  }
  if (position >= 0 && static_cast<std::uint64_t>(position) >= length) return nullptr;

  auto frame = read_frame(header, position);
  if (!frame) return nullptr;
  auto site =
      std::make_shared<Site>(Site{.frame = std::move(*frame), .is_prologue = position < header.first_traceable});
  site->function_hash =
      std::hash<std::string>{}(site->frame.file) * 31 + std::hash<std::string>{}(site->frame.function);
  if (position < 0 || position > kFurthestDecoded) return site;

  // A frame may stand at the first of an instruction's prefixes, of which there are up to three.
  const Block code = memory_.read(bytecode, std::min<std::uint64_t>(position + 4, length) * 2);
  if (!code) return nullptr;
  const Instruction instruction = instruction_at(layout.minor, code, static_cast<std::uint32_t>(position));
  site->leaves = instruction.leaves;
  if (instruction.callee) {
    const auto name = read_tuple_item(memory_, python_, header.names, *instruction.callee);
    if (name) site->callee = read_text(memory_, python_, *name).value_or("");
  }
  return site;
}

/// A new code object can take the address of a freed one, and its strings those of the old strings. From 3.12 a serial
/// number tells them apart. Before, the text itself is compared wherever code is short-lived: in the bodies of modules
/// and classes, in generated code, and at the top of the stack.
bool CodeSites::is_still_right(const Entry& entry, std::int64_t position, std::size_t depth) {
  if (entry.header.serial_number != 0) return true;
  const PythonFrame& known = entry.site->frame;
  const auto is_known = [&known](const PythonFrame& frame) {
    return frame.file == known.file && frame.function == known.function && frame.line == known.line;
  };
  // The innermost frame's callee is reported too.
  if (depth == 0) {
    const auto site = read_site(entry.header, position);
    return site && is_known(site->frame) && site->callee == entry.site->callee && site->leaves == entry.site->leaves;
  }
  const bool is_generated = known.file.starts_with('<') && !known.file.starts_with("<frozen ");
  if (depth >= kFramesAlwaysCompared && (entry.header.flags & kIsFunction) != 0 && !is_generated) return true;
  const auto frame = read_frame(entry.header, position);
  return frame && is_known(*frame);
}

/// Drops the sites that were not used again since the last time, or all if that is too few.
void CodeSites::make_room() {
  if (entries_.size() < kMostSites) return;
  std::erase_if(entries_, [](const auto& item) { return !item.second.was_used_again; });
  if (entries_.size() > kMostSites * 3 / 4) entries_.clear();
  for (auto& [key, entry] : entries_) entry.was_used_again = false;
}

}  // namespace gpuyard::python
