#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/ids.h"
#include "base/time.h"
#include "base/units.h"

namespace gpuyard {

template <class Enum>
struct Named {
  Enum value;
  std::string_view name;
};

/// For an enum with a `names(Enum)` table.
template <class Enum>
std::string_view name_of(Enum value) {
  const auto table = names(value);
  return std::ranges::find(table, value, &Named<Enum>::value)->name;
}

template <class Enum>
std::optional<Enum> from_name(std::string_view name) {
  const auto table = names(Enum{});
  const auto found = std::ranges::find(table, name, &Named<Enum>::name);
  return found == table.end() ? std::nullopt : std::optional{found->value};
}

/// Walks a value to write it as JSON or to fill it from JSON, so that one `describe(Json&, T&)` lists a type's
/// fields for both. Reading skips unknown fields and leaves absent ones as they are; a wrong type throws Failure.
/// Writing builds no tree, which for a long series would cost ten times the text.
class Json {
 public:
  enum class Times { kRfc3339, kExact };

  /// Writes only the fields named in `only`, at any depth, unless that is empty.
  explicit Json(Times times, std::span<const std::string> only = {}) : times_(times), only_(only) {}
  explicit Json(const nlohmann::json& source) : source_(&source) {}

  template <class T>
  void operator()(std::string_view key, T& value) {
    const Place outer = place();
    if (enter_field(key)) visit(value);
    leave(outer);
  }

  /// A field that is left out, not null, when it has no value.
  template <class T>
  void if_set(std::string_view key, std::optional<T>& value) {
    if (reading() || value) (*this)(key, value);
  }

  /// Leaves out a member that is false, zero or empty.
  template <class Value>
  void unless_default(std::string_view key, Value& value) {
    if (reading() || value != Value{}) (*this)(key, value);
  }

  [[nodiscard]] bool reading() const { return source_ != nullptr; }
  std::string take_text() { return std::move(text_); }

  void visit(bool& value);
  void visit(float& value);
  void visit(double& value);
  void visit(std::string& value);
  void visit(WallTime& value);
  void visit(Duration& value);
  void visit(Instant& value);
  void visit(Bytes& value) { visit(value.count); }

  template <std::integral Integer>
  void visit(Integer& value) {
    using Limits = std::numeric_limits<Integer>;
    value = static_cast<Integer>(
        integer(static_cast<std::int64_t>(value), Limits::min(), std::min<std::uint64_t>(Limits::max(), INT64_MAX)));
  }

  template <class Enum>
    requires std::is_enum_v<Enum>
  void visit(Enum& value) {
    if constexpr (requires { names(value); }) {
      std::string name{name_of(value)};
      visit(name);
      // A later version may know more names.
      value = from_name<Enum>(name).value_or(value);
    } else {
      auto number = raw(value);
      visit(number);
      value = Enum{number};
    }
  }

  template <class T>
  void visit(std::optional<T>& value) {
    if (reading()) value.emplace();
    if (value) return visit(*value);
    text_ += "null";
  }

  template <class T>
  void visit(std::vector<T>& values) {
    values.resize(open_list(values.size()));
    for (std::size_t at = 0; at < values.size(); ++at) {
      const Place outer = place();
      if (enter_item(at)) visit(values[at]);
      leave(outer);
    }
    close(']');
  }

  template <class T>
    requires requires(Json& json, T& value) { describe(json, value); }
  void visit(T& value) {
    open_object();
    describe(*this, value);
    close('}');
  }

 private:
  struct Place {
    const nlohmann::json* source;
    std::string_view key;
  };

  [[nodiscard]] Place place() const { return {source_, key_}; }
  void leave(Place outer) {
    source_ = outer.source;
    key_ = outer.key;
  }
  bool enter_field(std::string_view key);
  bool enter_item(std::size_t at);
  void open_object();
  std::size_t open_list(std::size_t size);
  void close(char bracket);
  std::int64_t integer(std::int64_t value, std::int64_t least, std::int64_t most);
  void expect(bool holds, std::string_view kind) const;

  Times times_ = Times::kRfc3339;
  std::span<const std::string> only_;
  const nlohmann::json* source_ = nullptr;
  std::string_view key_;
  std::string text_;
};

/// Parsed text, to be read as one type or several. Throws Failure on text that is not JSON.
class JsonDocument {
 public:
  explicit JsonDocument(std::string_view text);
  ~JsonDocument();

  template <class T>
  [[nodiscard]] T as(T value = {}) const {
    Json{*root_}.visit(value);
    return value;
  }

 private:
  std::unique_ptr<nlohmann::json> root_;
};

/// One line of ASCII in which no control code or `<` stands unescaped,
/// so it is safe on a terminal and inside a script element.
template <class T>
std::string to_json(T value, Json::Times times = Json::Times::kRfc3339, std::span<const std::string> only = {}) {
  Json json{times, only};
  json.visit(value);
  return json.take_text();
}

template <class T>
T from_json(std::string_view text) {
  return JsonDocument{text}.as<T>();
}

}  // namespace gpuyard
