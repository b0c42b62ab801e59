#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpuyard {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);
/// Empty pieces are left out.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> pieces, std::string_view separator);

inline std::optional<std::string> unless_empty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional{text};
}

/// The number that is the whole of `text`.
template <class Number>
std::optional<Number> to_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() ? std::optional{value} : std::nullopt;
}

/// Takes digits and a decimal point off the front of `text`.
std::optional<double> take_decimal(std::string_view& text);

/// In the kernel's `key value` files, the number on the line that starts with `key`, separator included.
std::optional<std::uint64_t> number_after(std::string_view text, std::string_view key);

/// Valid UTF-8 of at most `limit` bytes: other bytes become U+FFFD.
std::string valid_utf8(std::string_view text, std::size_t limit = std::string::npos);
/// Safe on a terminal: control codes, direction overrides and bytes that are not UTF-8 are spelled out, as `\x1b`.
std::string printable(std::string_view text);
/// Somebody's input inside a message: printable, cut if long, and in quotes.
std::string quote(std::string_view text);
/// One word to a POSIX shell.
std::string shell_word(std::string_view text);

/// The candidate that `word` could be a misspelling of. A longer word may have more wrong letters.
std::optional<std::string_view> misspelling_of(std::string_view word, std::span<const std::string_view> candidates);

/// Takes as long for any guess of the right length.
bool is_secret(std::string_view guess, std::string_view secret);
/// The CRC-32, as eight hexadecimal digits.
std::string checksum_text(std::string_view text);

/// `1 GPU`, `2 GPUs`
std::string counted(std::size_t count, std::string_view noun);

}  // namespace gpuyard
