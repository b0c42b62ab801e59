#include "probe/prometheus/answer.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace gpuyard {
namespace {

/// Follows {"status", "data": {"result": [{"metric": {…}, "value": [T, "V"] or "values": [[T, "V"]…]}]}}.
class AnswerReader : public nlohmann::json::json_sax_t {
 public:
  explicit AnswerReader(const TakeSeries& take) : take_(take) {}

  [[nodiscard]] Result<> verdict() const {
    if (status_ == "error") {
      // Prometheus says `execution` when a query loads too many samples, and VictoriaMetrics says 422 for its limits.
      const bool too_large = error_type_ == "execution" || error_type_ == "422" || error_type_ == "timeout";
      return Error{too_large ? Fault::kRefused : Fault::kUnavailable, printable(valid_utf8(error_, kLongestMessage))};
    }
    if (status_ != "success") return Error{Fault::kInvalid, {}};
    if (!warning_) return {};
    return fail(Fault::kUnavailable, "its answer is partial: {}", printable(valid_utf8(*warning_, kLongestMessage)));
  }

  bool start_object(std::size_t /*size*/) override {
    keys_.emplace_back();
    return true;
  }

  bool key(std::string& name) override {
    keys_.back() = name;
    return true;
  }

  bool end_object() override {
    if (keys_.size() == kSeriesDepth && in_result()) {
      if (!series_.points.empty()) take_(series_);
      series_.labels.clear();
      series_.points.clear();
    }
    keys_.pop_back();
    return true;
  }

  bool string(std::string& text) override {
    if (keys_.size() == 1) {
      if (keys_[0] == "status") status_ = text;
      if (keys_[0] == "error") error_ = text;
      if (keys_[0] == "errorType") error_type_ = text;
      if (keys_[0] == "warnings") warning_ = text;
    } else if (keys_.size() == kSeriesDepth + 1 && in_result() && keys_[2] == "metric") {
      series_.labels.emplace_back(keys_.back(), text);
    } else if (keys_.size() == kSeriesDepth && in_result()) {
      if (const auto value = to_number<double>(text); value && std::isfinite(*value))
        series_.points.push_back({time_, *value});
    }
    return true;
  }

  bool boolean(bool value) override {
    if (value && keys_.size() == 1 && keys_[0] == "isPartial") warning_ = "some of its storage is down";
    return true;
  }

  bool number_float(double value, const std::string& /*text*/) override {
    time_ = value;
    return true;
  }
  bool number_integer(std::int64_t value) override { return number_float(static_cast<double>(value), {}); }
  bool number_unsigned(std::uint64_t value) override { return number_float(static_cast<double>(value), {}); }
  bool null() override { return true; }
  bool binary(nlohmann::json::binary_t& /*bytes*/) override { return false; }
  bool start_array(std::size_t /*size*/) override { return true; }
  bool end_array() override { return true; }
  bool parse_error(std::size_t /*place*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  static constexpr std::size_t kSeriesDepth = 3;
  static constexpr std::size_t kLongestMessage = 400;

  [[nodiscard]] bool in_result() const {
    return keys_[0] == std::string_view{"data"} && keys_[1] == std::string_view{"result"};
  }

  const TakeSeries& take_;
  std::vector<std::string> keys_;  // The last one read in each open object.
  TimeSeries series_;
  double time_ = 0;
  std::string status_;
  std::string error_;
  std::string error_type_;
  std::optional<std::string> warning_;
};

}  // namespace

Result<> read_answer(std::string_view text, const TakeSeries& take) {
  AnswerReader reader{take};
  if (!nlohmann::json::sax_parse(text.begin(), text.end(), &reader)) return Error{Fault::kInvalid, {}};
  return reader.verdict();
}

}  // namespace gpuyard
