#include "stacks/python/frame_chain.h"

#include <algorithm>
#include <bit>

namespace gpuyard::python {
namespace {

constexpr Address kStackChunkSize = 16384;
constexpr Address kLargestThreadState = 1024;

enum Owner : std::uint8_t { kThreadOwned = 0, kGeneratorOwned = 1, kEntryFrame = 3, kCStackOwned = 4 };

struct FrameHeader {
  FrameLink link;
  bool can_be_outermost = true;
};

std::optional<FrameHeader> frame_object_in(const Interpreter& python, const Block& block) {
  const Layout& layout = python.layout;
  const std::uint8_t running = layout.minor == 9 ? 1 : 0;
  if (block.at(kObjectType) != python.frame_type || block.at<std::uint8_t>(layout.frame.state) != running)
    return std::nullopt;
  std::int64_t position = block.at<std::int32_t>(layout.frame.instruction);
  if (layout.minor == 9 && position > 0) position /= 2;
  if (block.at(layout.frame.code) == 0) return std::nullopt;
  return FrameHeader{
      {.previous = block.at(layout.frame.previous), .code = block.at(layout.frame.code), .position = position}};
}

std::optional<FrameHeader> interpreter_frame_in(const Layout& layout, const Block& block, std::size_t start) {
  FrameHeader header{{.previous = block.at(start + layout.frame.previous)}};
  const auto owner = block.at<std::uint8_t>(start + layout.frame.state);
  if (layout.has_entry_frames() && (owner == kEntryFrame || owner == kCStackOwned)) return header;
  if (owner != kThreadOwned && owner != kGeneratorOwned) return std::nullopt;

  // From 3.14 the lowest bit says how the reference is counted.
  header.link.code = block.at(start + layout.frame.code) & ~Address{1};
  if (header.link.code == 0) return std::nullopt;
  const Address offset = block.at(start + layout.frame.instruction) - header.link.code - layout.code.bytecode;
  header.link.position = static_cast<std::int64_t>(offset) / 2;
  header.link.is_generator = owner == kGeneratorOwned;
  // In 3.11 the byte before the owner says whether C called the frame. A generator that yields is unlinked.
  header.can_be_outermost = !layout.has_entry_frames() && !header.link.is_generator &&
                            block.at<std::uint8_t>(start + layout.frame.state - 1) == 1;
  return header;
}

/// Callers lie below their callees in the thread's stack chunk, so one read gets most frames at nearly one instant.
class FrameHeaders {
 public:
  FrameHeaders(BoundedMemory& memory, const Interpreter& python, Address chunk)
      : memory_(memory), python_(python), chunk_(chunk) {}

  std::optional<FrameHeader> at(Address address) {
    const Layout& layout = python_.layout;
    if (address % alignof(Address) != 0) return std::nullopt;
    if (chunk_ != 0 && address - chunk_ < kStackChunkSize) {
      const std::size_t start = address - chunk_;
      if (!copy_) copy_ = memory_.read(chunk_, start + layout.frame.size);
      if (start + layout.frame.size > copy_.bytes().size()) return std::nullopt;
      return interpreter_frame_in(layout, copy_, start);
    }
    const Block block = memory_.read(address, layout.frame.size);
    if (!block) return std::nullopt;
    return layout.has_frame_objects() ? frame_object_in(python_, block) : interpreter_frame_in(layout, block, 0);
  }

 private:
  BoundedMemory& memory_;
  const Interpreter& python_;
  Address chunk_;
  Block copy_;
};

}  // namespace

std::optional<std::vector<FrameLink>> read_frame_chain(BoundedMemory& memory, const Interpreter& python, Address thread,
                                                       std::size_t limit) {
  const Layout& layout = python.layout;
  const Block state = memory.read(thread, std::max(layout.thread.frame, layout.thread.stack_chunk) + sizeof(Address));
  if (!state) return std::nullopt;
  Address address = state.at(layout.thread.frame);
  if (layout.has_c_frames()) {
    // Only the C frame inside the thread's state has no frame. Any other without one has been overwritten.
    const bool is_root = address - thread < kLargestThreadState;
    address = memory.read(address + layout.thread.c_frame_link, sizeof(Address)).at(0);
    if (address == 0 && !is_root) return std::nullopt;
  }

  FrameHeaders headers{memory, python, layout.has_frame_objects() ? 0 : state.at(layout.thread.stack_chunk)};
  std::vector<FrameLink> chain;
  while (address != 0 && chain.size() < limit) {
    // Comparing with the frame at the last power of two finds any cycle.
    if (!chain.empty() && chain[std::bit_floor(chain.size()) - 1].address == address) return std::nullopt;
    auto header = headers.at(address);
    if (!header || (header->link.previous == 0 && !header->can_be_outermost)) return std::nullopt;
    header->link.address = address;
    chain.push_back(header->link);
    address = header->link.previous;
  }
  return chain;
}

}  // namespace gpuyard::python
