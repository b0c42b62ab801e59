#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <boost/locale/utf.hpp>
#include <numeric>
#include <utility>

namespace gpuyard {
namespace {

namespace utf = boost::locale::utf;

/// Calls `visit(bytes, code_point)` for each character, and with `utf::illegal` for each byte that starts none.
template <class Visit>
void for_each_character(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const char* next = text.begin();
    const utf::code_point code = utf::utf_traits<char>::decode(next, text.end());
    const bool valid = code != utf::illegal && code != utf::incomplete;
    const std::size_t length = valid ? static_cast<std::size_t>(next - text.begin()) : 1;
    visit(text.substr(0, length), valid ? code : utf::illegal);
    text.remove_prefix(length);
  }
}

bool steers_text(utf::code_point code) {
  return (code >= 0x80 && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/// Two neighbours in the wrong order count as one edit.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  for (std::size_t line = 0; line < from.size(); ++line) {
    const std::vector<std::size_t> two_above = std::exchange(above, row);
    row[0] = line + 1;
    for (std::size_t at = 0; at < to.size(); ++at) {
      row[at + 1] = std::min({above[at] + (from[line] == to[at] ? 0 : 1), above[at + 1] + 1, row[at] + 1});
      if (line > 0 && at > 0 && from[line] == to[at - 1] && from[line - 1] == to[at])
        row[at + 1] = std::min(row[at + 1], two_above[at - 1] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lower_case(std::string_view text) {
  std::string result{text};
  std::ranges::transform(result, result.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return result;
}

std::string upper_case(std::string_view text) {
  std::string result{text};
  std::ranges::transform(result, result.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, text.find(separator));
    if (!piece.empty()) pieces.push_back(piece);
    text.remove_prefix(std::min(text.size(), piece.size() + 1));
  }
  return pieces;
}

std::string join(std::span<const std::string> pieces, std::string_view separator) {
  std::string result;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) result += separator;
    result += piece;
  }
  return result;
}

std::optional<double> take_decimal(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  text.remove_prefix(digits.size());
  return to_number<double>(digits);
}

std::optional<std::uint64_t> number_after(std::string_view text, std::string_view key) {
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    if (at != 0 && text[at - 1] != '\n') continue;
    const std::string_view rest = text.substr(std::min(text.size(), text.find_first_not_of(" \t", at + key.size())));
    return to_number<std::uint64_t>(rest.substr(0, rest.find_first_of(" \t\n")));
  }
  return std::nullopt;
}

std::string valid_utf8(std::string_view text, std::size_t limit) {
  std::string result;
  for_each_character(text, [&](std::string_view bytes, utf::code_point code) {
    if (code == utf::illegal) bytes = "\uFFFD";
    if (result.size() + bytes.size() > limit) limit = 0;
    if (limit > 0) result += bytes;
  });
  return result;
}

std::string printable(std::string_view text) {
  std::string result;
  for_each_character(text, [&](std::string_view bytes, utf::code_point code) {
    if (code == utf::illegal || code < 0x20 || code == 0x7f) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes.front()));
    } else if (steers_text(code)) {
      result += fmt::format("\\u{:04x}", code);
    } else {
      result += bytes;
    }
  });
  return result;
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 80;
  return fmt::format("'{}{}'", printable(text.substr(0, kLongest)), text.size() > kLongest ? "..." : "");
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view{"%+,-./:=@_"}.find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string{text};
  std::string result = "'";
  for (const char letter : text) result += letter == '\'' ? "'\\''" : std::string(1, letter);
  return result + "'";
}

std::optional<std::string_view> misspelling_of(std::string_view word, std::span<const std::string_view> candidates) {
  const std::string typed = lower_case(word.substr(0, 100));
  const auto edits = [&](std::string_view known) { return edit_distance(typed, known); };
  const auto nearest = std::ranges::min_element(candidates, {}, edits);
  // One edit from three letters on, two from seven, and three from eleven.
  const std::size_t allowed = std::min<std::size_t>((typed.size() + 1) / 4, 3);
  if (nearest == candidates.end() || edits(*nearest) > allowed) return std::nullopt;
  return *nearest;
}

bool is_secret(std::string_view guess, std::string_view secret) {
  if (guess.size() != secret.size()) return false;
  unsigned difference = 0;
  for (std::size_t at = 0; at < secret.size(); ++at) difference |= static_cast<unsigned char>(guess[at] ^ secret[at]);
  return difference == 0;
}

std::string checksum_text(std::string_view text) {
  boost::crc_32_type checksum;
  checksum.process_bytes(text.data(), text.size());
  return fmt::format("{:08x}", checksum.checksum());
}

std::string counted(std::size_t count, std::string_view noun) {
  const std::string_view plural = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : plural);
}

}  // namespace gpuyard
