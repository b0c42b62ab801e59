#include "base/json.h"

#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/indented_json.h"
#include "base/json_depth.h"

namespace gpuyard {
namespace {

template <class... Format>
void append_number(std::string& text, auto number, Format... format) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number, format...).ptr);
}

void append_real(std::string& text, auto number) {
  if (!std::isfinite(number)) {
    text += "null";
  } else if (std::abs(number) < 1e15 && number == std::floor(number)) {
    append_number(text, static_cast<std::int64_t>(number));
  } else {
    append_number(text, number);
  }
}

}  // namespace

void Json::visit(bool& value) {
  if (!reading()) {
    text_ += value ? "true" : "false";
    return;
  }
  expect(source_->is_boolean(), "true or false");
  value = source_->get<bool>();
}

void Json::visit(double& value) {
  if (!reading()) return append_real(text_, value);
  expect(source_->is_number(), "a number");
  value = source_->get<double>();
}

void Json::visit(float& value) {
  if (!reading()) return append_real(text_, value);
  expect(source_->is_number(), "a number");
  value = source_->get<float>();
}

void Json::visit(std::string& value) {
  if (reading()) {
    expect(source_->is_string(), "text");
    value = source_->get<std::string>();
  } else if (std::ranges::all_of(value,
                                 [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '<'; })) {
    // Most text needs no escaping, and setting up the library's serializer costs more than the rest of a listing.
    text_.append(1, '"').append(value).append(1, '"');
  } else {
    const std::string escaped = nlohmann::json(value).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
    text_ += boost::replace_all_copy(escaped, "<", "\\u003c");
  }
}

void Json::visit(WallTime& value) {
  if (reading() ? source_->is_number() : times_ == Times::kExact) {
    Duration since_epoch = value.time_since_epoch();
    visit(since_epoch);
    value = WallTime{since_epoch};
    return;
  }
  std::string text = reading() ? "" : rfc3339(value);
  visit(text);
  if (reading()) value = parse_time(text, wall_now()).or_throw();
}

void Json::visit(Duration& value) {
  double seconds = to_seconds(value);
  visit(seconds);
  if (!reading()) return;
  expect(std::abs(seconds) < 1e12, "a number of seconds");
  value = from_seconds(seconds);
}

void Json::visit(Instant& value) {
  Duration since_boot = value.time_since_epoch();
  visit(since_boot);
  value = Instant{since_boot};
}

std::int64_t Json::integer(std::int64_t value, std::int64_t least, std::int64_t most) {
  if (!reading()) {
    append_number(text_, value);
    return value;
  }
  const bool too_large = source_->is_number_unsigned() && source_->get<std::uint64_t>() > INT64_MAX;
  expect(source_->is_number_integer() && !too_large, "a whole number");
  value = source_->get<std::int64_t>();
  expect(value >= least && value <= most, "a whole number within its range");
  return value;
}

bool Json::enter_field(std::string_view key) {
  key_ = key;
  if (!reading()) {
    if (!only_.empty() && std::ranges::find(only_, key) == only_.end()) return false;
    text_.append(text_.back() == '{' ? "\"" : ",\"").append(key).append("\":");
    return true;
  }
  const auto found = source_->find(key);
  if (found == source_->end()) return false;
  source_ = &*found;
  return !source_->is_null();
}

bool Json::enter_item(std::size_t at) {
  if (!reading()) {
    if (at > 0) text_ += ',';
    return true;
  }
  source_ = &(*source_)[at];
  return !source_->is_null();
}

void Json::open_object() {
  if (reading()) return expect(source_->is_object(), "an object");
  text_ += '{';
}

std::size_t Json::open_list(std::size_t size) {
  if (!reading()) {
    text_ += '[';
    return size;
  }
  expect(source_->is_array(), "a list");
  return source_->size();
}

void Json::close(char bracket) {
  if (!reading()) text_ += bracket;
}

void Json::expect(bool holds, std::string_view kind) const {
  if (holds) return;
  throw Failure{fail(Fault::kInvalid, "{} must be {}", key_.empty() ? "the message" : fmt::format("'{}'", key_), kind)};
}

JsonDocument::JsonDocument(std::string_view text)
    : root_(std::make_unique<nlohmann::json>(nlohmann::json::parse(text, nullptr, false))) {
  if (root_->is_discarded()) throw Failure{fail(Fault::kInvalid, "the message is not JSON: send one object a line")};
}

JsonDocument::~JsonDocument() = default;

bool nests_deeper_than(std::string_view json, int depth) {
  if (std::ranges::count_if(json, [](char letter) { return letter == '[' || letter == '{'; }) <= depth) return false;
  bool deeper = false;
  const auto keep = [&](int level, nlohmann::json::parse_event_t /*event*/, nlohmann::json& /*value*/) {
    deeper |= level > depth;
    return !deeper;
  };
  const auto ignored = nlohmann::json::parse(json, keep, false);
  return deeper;
}

std::string indented_json(std::string_view json) {
  return nlohmann::ordered_json::parse(json).dump(2, ' ', true) + "\n";
}

}  // namespace gpuyard
