#include "stacks/python/line_table.h"

#include <limits>

namespace gpuyard::python {
namespace {

/// Pairs of bytes: how far the code has advanced, and by how much the line changes there.
std::int64_t line_in_3_9(const Block& table, std::int64_t line, std::uint64_t position) {
  std::uint64_t start = 0;
  for (std::size_t at = 0; at + 1 < table.bytes().size(); at += 2) {
    start += table.at<std::uint8_t>(at);
    if (start > position * 2) break;
    line += table.at<std::int8_t>(at + 1);
  }
  return line;
}

/// Pairs of bytes: the length of a stretch of code, and by how much its line differs from the last.
std::int64_t line_in_3_10(const Block& table, std::int64_t line, std::uint64_t position) {
  constexpr std::int8_t kNoLine = -128;
  std::uint64_t end = 0;
  for (std::size_t at = 0; at + 1 < table.bytes().size(); at += 2) {
    const auto change = table.at<std::int8_t>(at + 1);
    if (change != kNoLine) line += change;
    end += table.at<std::uint8_t>(at);
    if (end > position * 2) return change == kNoLine ? 0 : line;
  }
  return 0;
}

/// Six bits in each byte, the lowest first, while the seventh is set. The number's lowest bit is its sign.
std::int64_t signed_number_at(const Block& table, std::size_t at) {
  constexpr unsigned kMostBits = 36;
  std::uint64_t number = 0;
  for (unsigned shift = 0; shift < kMostBits; shift += 6) {
    const std::uint64_t byte = table.at<std::uint8_t>(at++);
    number |= (byte & 0x3fU) << shift;
    if ((byte & 0x40U) == 0) break;
  }
  const auto size = static_cast<std::int64_t>(number >> 1U);
  return (number & 1U) != 0 ? -size : size;
}

/// Entries of varying length. Only an entry's first byte has its top bit set; it holds the form and the length of code.
std::int64_t line_from_3_11(const Block& table, std::int64_t line, std::uint64_t position) {
  enum Form : unsigned { kNextLine = 11, kLineAfterNext = 12, kNoColumns = 13, kLong = 14, kNoLine = 15 };
  std::uint64_t end = 0;
  for (std::size_t at = 0; at < table.bytes().size(); ++at) {
    const unsigned head = table.at<std::uint8_t>(at);
    if ((head & 0x80U) == 0) continue;
    const unsigned form = (head >> 3U) & 0xfU;
    if (form == kNextLine) line += 1;
    if (form == kLineAfterNext) line += 2;
    if (form == kNoColumns || form == kLong) line += signed_number_at(table, at + 1);
    end += (head & 7U) + 1;
    if (end > position) return form == kNoLine ? 0 : line;
  }
  return 0;
}

}  // namespace

int line_at(int minor, const Block& table, int first_line, std::uint32_t position) {
  auto* decode = line_from_3_11;
  if (minor == 9) decode = line_in_3_9;
  if (minor == 10) decode = line_in_3_10;
  const std::int64_t line = decode(table, first_line, position);
  return line > 0 && line <= std::numeric_limits<int>::max() ? static_cast<int>(line) : 0;
}

}  // namespace gpuyard::python
