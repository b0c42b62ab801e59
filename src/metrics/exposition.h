#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuyard {

/// A number for a sample. What is missing or not finite gives no sample.
using Value = std::optional<double>;

/// A series' labels, escaped once for all the families that carry them.
class Labels {
 public:
  /// `value` can be any bytes. Those that are not UTF-8, and control codes, are spelled out.
  Labels& add(std::string_view name, std::string_view value);
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// A page in Prometheus's text format, version 0.0.4. It is always valid UTF-8.
class Exposition {
 public:
  /// Another program's names need not tell their type.
  enum class Types { kByName, kAllGauges };

  /// Writes into the memory of `room`, whatever that holds.
  explicit Exposition(std::string room = {}, Types types = Types::kByName) : text_(std::move(room)), types_(types) {
    text_.clear();
  }

  /// `name` must outlive the family's samples.
  void begin_family(std::string_view name, std::string_view help);
  /// To six decimals.
  void add(const Labels& labels, const Labels& more, Value value);
  std::string take_text() { return std::move(text_); }

 private:
  std::string text_;
  Types types_;
  std::string_view name_;
};

/// Prometheus's convention is that counters, and nothing else, end in `_total`.
constexpr std::string_view family_type(std::string_view name) { return name.ends_with("_total") ? "counter" : "gauge"; }

}  // namespace gpuyard
