#include "metrics/exposition.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "model/series.h"

namespace gpuyard {
namespace {

void append_escaped(std::string_view value, std::string& text) {
  const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\'; };
  if (std::ranges::all_of(value, is_plain)) {
    text += value;
    return;
  }
  for (const char letter : printable(value)) {
    if (letter == '"' || letter == '\\') text += '\\';
    text += letter;
  }
}

void append_number(double value, std::string& text) {
  // Below this a double holds every whole number, and above it no fractions worth writing.
  constexpr double kLargestExact = 1e15;
  std::array<char, 32> digits;
  std::to_chars_result written{};
  if (std::abs(value) >= kLargestExact) {
    written = std::to_chars(digits.begin(), digits.end(), value);
  } else if (const auto whole = static_cast<std::int64_t>(value); static_cast<double>(whole) == value) {
    written = std::to_chars(digits.begin(), digits.end(), whole);
  } else {
    written = std::to_chars(digits.begin(), digits.end(), rounded(value, 6), std::chars_format::fixed);
  }
  text.append(digits.begin(), written.ptr);
}

}  // namespace

Labels& Labels::add(std::string_view name, std::string_view value) {
  if (!text_.empty()) text_ += ',';
  text_.append(name).append("=\"");
  append_escaped(value, text_);
  text_ += '"';
  return *this;
}

void Exposition::begin_family(std::string_view name, std::string_view help) {
  const std::string_view type = types_ == Types::kAllGauges ? "gauge" : family_type(name);
  name_ = name;
  text_.append("# HELP ").append(name).append(" ").append(help);
  text_.append("\n# TYPE ").append(name).append(" ").append(type).append("\n");
}

void Exposition::add(const Labels& labels, const Labels& more, Value value) {
  if (!value || !std::isfinite(*value)) return;
  text_ += name_;
  if (!labels.text().empty()) {
    text_ += '{';
    text_ += labels.text();
    if (!more.text().empty()) text_.append(",").append(more.text());
    text_ += '}';
  }
  text_ += ' ';
  append_number(*value, text_);
  text_ += '\n';
}

}  // namespace gpuyard
