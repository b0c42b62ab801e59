#include "stacks/python/objects.h"

#include <algorithm>

namespace gpuyard::python {
namespace {

constexpr std::uint64_t kLongestText = 1000;
// Most objects fit, and so take one system call.
constexpr std::size_t kFirstRead = 256;

std::optional<Block> content_of(BoundedMemory& memory, Address address, const Block& start, std::size_t offset,
                                std::size_t size) {
  if (offset + size <= start.bytes().size()) {
    const auto content = start.bytes().subspan(offset, size);
    return Block{{content.begin(), content.end()}};
  }
  Block content = memory.read(address + offset, size);
  if (!content) return std::nullopt;
  return content;
}

void append_utf8(std::string& text, std::uint32_t point) {
  // Python keeps the bytes of a file name that are not UTF-8 as lone surrogates.
  if (point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff)) point = 0xfffd;
  if (point < 0x80) {
    text += static_cast<char>(point);
    return;
  }
  unsigned following = 1;
  if (point >= 0x800) ++following;
  if (point >= 0x10000) ++following;
  text += static_cast<char>((0xff80U >> following) | (point >> (6 * following)));
  while (following-- > 0) text += static_cast<char>(0x80U | ((point >> (6 * following)) & 0x3fU));
}

}  // namespace

std::optional<std::string> read_text(BoundedMemory& memory, const Interpreter& python, Address address) {
  const Block start = memory.read_up_to(address, kFirstRead);
  if (!start || start.at(kObjectType) != python.text_type) return std::nullopt;
  const unsigned state = start.at<std::uint8_t>(kTextState);
  const std::size_t width = (state >> 2U) & 7U;
  const bool is_compact = (state & 0x20U) != 0;
  const bool is_ascii = (state & 0x40U) != 0;
  if (!is_compact || (width != 1 && width != 2 && width != 4)) return std::nullopt;

  const std::size_t offset = is_ascii ? python.layout.objects.ascii_text : python.layout.objects.other_text;
  const std::size_t length = std::min(start.at(kObjectLength), kLongestText);
  const auto content = content_of(memory, address, start, offset, length * width);
  if (!content) return std::nullopt;
  std::string text;
  text.reserve(length);
  for (std::size_t index = 0; index < length; ++index) {
    std::uint32_t point = content->at<std::uint8_t>(index * width);
    if (width == 2) point = content->at<std::uint16_t>(index * width);
    if (width == 4) point = content->at<std::uint32_t>(index * width);
    append_utf8(text, point);
  }
  return text;
}

std::optional<Block> read_bytes(BoundedMemory& memory, const Interpreter& python, Address address, std::size_t limit) {
  const Block start = memory.read_up_to(address, kFirstRead);
  if (!start || start.at(kObjectType) != python.bytes_type) return std::nullopt;
  return content_of(memory, address, start, kBytesContent, std::min<std::uint64_t>(start.at(kObjectLength), limit));
}

std::optional<Address> read_tuple_item(BoundedMemory& memory, const Interpreter& python, Address address,
                                       std::uint32_t index) {
  const Block start = memory.read_up_to(address, kFirstRead);
  if (!start || start.at(kObjectType) != python.tuple_type || index >= start.at(kObjectLength)) return std::nullopt;
  const std::size_t offset = python.layout.objects.tuple_items + index * sizeof(Address);
  const auto item = content_of(memory, address, start, offset, sizeof(Address));
  if (!item) return std::nullopt;
  return item->at(0);
}

}  // namespace gpuyard::python
