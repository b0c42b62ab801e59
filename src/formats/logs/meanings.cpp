#include "formats/logs/meanings.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "formats/logs/home_made.h"
#include "formats/logs/remedies.h"
#include "formats/logs/time_units.h"
#include "formats/logs/times.h"
#include "formats/logs/values.h"

namespace gpuyard {
namespace {

/// Works through a header's columns, beside what each has held.
class MeaningSettler {
 public:
  MeaningSettler(const Survey& survey, const LogFacts& facts)
      : survey_(survey), facts_(facts), named_(survey.layout->named) {}

  Layout settle() {
    for (std::size_t at = 0; at < named_.size(); ++at) check_twin(at);
    for (std::size_t at = 0; at < named_.size(); ++at) {
      LogColumn& column = named_[at];
      // Under MIG, DCGM has GRACT and no GPUTL.
      if (seen(at).values == 0) column.rank += 1'000'000;
      if (column.role == Role::kGpu && seen(at).values > 0) settle_gpu(at);
      if (column.role == Role::kTime && column.is_home_made && !holds_times(at)) drop(at);
    }
    for (std::size_t at = 0; at < named_.size(); ++at) {
      if (named_[at].role >= Role::kReading && named_[at].role <= Role::kHighest && seen(at).values > 0)
        settle_reading(at);
    }
    find_time_column();
    for (std::size_t at = 0; at < named_.size(); ++at) {
      if (named_[at].role == Role::kNode && named_[at].is_home_made) settle_node(at);
    }
    for (std::size_t at = 0; at < named_.size(); ++at) ask_if_it_tells_gpus_apart(at);
    if (const auto time = layout().place(Role::kTime)) {
      if (const auto unit = unit_of_times(layout(), *time, survey_); !unit.empty()) take_as(*time, unit);
    }
    return layout();
  }

 private:
  [[nodiscard]] Layout layout() const { return {named_, survey_.layout->separator, survey_.layout->line}; }
  [[nodiscard]] const ColumnSurvey& seen(std::size_t at) const { return survey_.columns[at]; }
  void drop(std::size_t at) { named_[at] = {.written = named_[at].written}; }

  void take_as(std::size_t at, std::string_view unit) {
    named_[at].set_unit(unit);
    named_[at].is_home_made = true;
  }

  [[nodiscard]] bool holds_times(std::size_t at) const {
    return seen(at).is_times() || seen(at).first.find(':') <= 3 || (seen(at).is_numbers() && seen(at).is_rising());
  }

  /// A field that was queried twice has the same values twice. Two that differ are of different things.
  void check_twin(std::size_t at) const {
    const LogColumn& column = named_[at];
    for (std::size_t twin = 0; twin < at && column.role == Role::kReading; ++twin) {
      if (column.is_home_made && named_[twin].written != column.written) continue;
      if (named_[twin].name != column.name || named_[twin].gpu != column.gpu) continue;
      const double one = seen(at).sum * column.scale;
      const double other = seen(twin).sum * named_[twin].scale;
      if (std::abs(one - other) <= 0.1 * std::max(one, other)) continue;
      std::vector<LogColumn> by_gpu = named_;
      for (std::size_t each = 0; each < by_gpu.size(); ++each) {
        const auto earlier = std::ranges::count(std::span{named_}.first(each), named_[each].name, &LogColumn::name);
        if (std::ranges::count(named_, named_[each].name, &LogColumn::name) == 1) continue;
        if (by_gpu[each].role < Role::kReading && earlier > 0) by_gpu[each].role = Role::kUseless;
        if (by_gpu[each].role == Role::kGpu) by_gpu[each].role = Role::kUseless;
        if (by_gpu[each].role >= Role::kReading) by_gpu[each].gpu = static_cast<int>(earlier);
      }
      refuse("line {}: two columns are named {}, and differ. If each is of another GPU, give {}; to read the first, {}",
             std::max<std::size_t>(survey_.layout->line, 1), column.name, columns_flag(by_gpu),
             columns_flag(layout().columns));
    }
  }

  /// People call `GPU` its model or its load too, and `index` or `id` a row's number.
  void settle_gpu(std::size_t at) {
    LogColumn& column = named_[at];
    const ColumnSurvey& values = seen(at);
    const bool names_gpu = lower_case(column.written).find("gpu") != std::string::npos;
    const bool has_load = std::ranges::any_of(named_, &LogColumn::is_load);
    if (!values.is_numbers()) {
      const auto words = split(values.first, ' ');
      if (words.size() > 2 || (words.size() == 2 && !to_number<std::uint8_t>(words[1])))
        column = taken_for("name", column);
    } else if (names_gpu && !has_load && values.most <= 100 &&
               (values.unit == "%" || values.has_fractions || (values.most > 15 && !takes_turns(values)))) {
      column = taken_for("utilization.gpu", column);
    } else if ((!names_gpu && numbers_rows(values)) ||
               (column.is_home_made && (values.has_fractions || values.most >= 64))) {
      drop(at);
    }
  }

  /// A label stands for a machine only if several take turns: one that changes for good is a new name of the same.
  void settle_node(std::size_t at) {
    const ColumnSurvey& values = seen(at);
    const bool is_machine = mentions_a_machine(named_[at].written) || mentions_a_machine(values.first);
    // Containers and ranks beside a GPU's index may share that GPU.
    const bool may_share = !is_machine && layout().has(Role::kGpu) && survey_.layout->line > 0;
    const bool recurs = values.changes >= values.distinct.size();
    if (values.values < survey_.rows || values.distinct.size() < 2 ||
        !(recurs || (is_machine && values.distinct.size() <= 16)) || may_share)
      named_[at] = {.role = Role::kUseless, .written = named_[at].written};
  }

  /// Rows that take turns by a column of no known name would be averaged into one GPU.
  void ask_if_it_tells_gpus_apart(std::size_t at) const {
    const ColumnSurvey& values = seen(at);
    if (named_[at].role != Role::kUnknown || facts_.gpus || !values.period() ||
        (values.is_numbers() && !values.is_index()))
      return;
    const Layout settled = layout();
    if (std::ranges::any_of(std::array{Role::kGpu, Role::kUuid, Role::kOtherId, Role::kNode},
                            [&](Role role) { return settled.has(role); }) ||
        settled.channels.empty())
      return;
    refuse("line {}: the rows take turns by {}. If each is of another GPU, give {}; if all are of one, --gpus 1",
           survey_.first_line, quote(named_[at].written),
           settled.flag_with_name(at, values.is_numbers() ? "gpu" : "node"));
  }

  static bool numbers_rows(const ColumnSurvey& values) {
    return values.values > 16 && values.falls == 0 && values.changes + 1 == values.values;
  }

  static bool takes_turns(const ColumnSurvey& values) {
    return values.rise(0.5) == 1 && values.rises.size() > 4 * values.falls;
  }

  /// The largest value in the columns that share this one's unit: those of other GPUs, and memory's total and free.
  [[nodiscard]] std::pair<double, bool> most_and_fractions(std::size_t at, bool of_memory) const {
    std::pair<double, bool> all{0, false};
    for (std::size_t other = 0; other < named_.size(); ++other) {
      const LogColumn& column = survey_.layout->named[other];
      const bool is_kin =
          of_memory ? column.name.starts_with("memory.") && column.is_home_made : column.name == named_[at].name;
      if (other != at && (!is_kin || !column.unit.empty() || !seen(other).unit.empty())) continue;
      all = {std::max(all.first, seen(other).most), all.second || seen(other).has_fractions};
    }
    return all;
  }

  void settle_reading(std::size_t at) {
    LogColumn& column = named_[at];
    const ColumnSurvey& values = seen(at);
    const bool is_guess = column.is_home_made;
    if (!values.unit.empty()) {
      if (is_guess && !unit_scale(column.channel, values.unit)) drop(at);
      return;
    }
    if (is_guess && !values.is_numbers()) return drop(at);
    if (info(column.channel).column.ends_with("_percent")) settle_share(at);
    if (!is_guess || column.is_load()) return;
    if (column.unit.empty() && column.name.starts_with("memory.")) return settle_memory(at);
    if (column.unit.empty() && column.name.starts_with("power.") && most_and_fractions(at, false).first > 5000)
      column.set_unit("mW");
    if (!is_possible(column.channel, values.sum / static_cast<double>(values.numbers) * column.scale)) drop(at);
  }

  /// The driver's percentages are whole numbers, so fractions that never pass 1 are shares.
  void settle_share(std::size_t at) {
    LogColumn& column = named_[at];
    const auto [most, has_fractions] = most_and_fractions(at, false);
    if (column.scale == 100 && column.unit.empty()) {
      // nvidia-smi dmon has a `gract` too, in percent.
      if (most > 1.5 || (column.written == "gract" && !has_fractions && survey_.layout->separator == ' '))
        column.scale = 1;
      return;
    }
    if (most > 1 || column.name.ends_with("_percent") || column.unit == "0-1") return;
    if (has_fractions && column.unit.empty()) return take_as(at, "0-1");
    // GPUtil gives shares, which scripts head with a percent sign, and a spreadsheet saves 90 % as 0.9.
    const bool may_be_shares = has_fractions ? most > 0.2 : most == 1 && seen(at).first.find('.') != std::string::npos;
    if (may_be_shares && column.is_load() && !facts_.columns) {
      refuse("line {}: {} never passes 1. If 1 is full load, give {}; if it is 1 %, {}", survey_.first_line,
             quote(column.written), layout().flag_with_unit(at, "0-1"), layout().flag_with_unit(at, "%"));
    }
  }

  void settle_memory(std::size_t at) {
    const double most = most_and_fractions(at, true).first;
    const bool has_total = std::ranges::any_of(survey_.layout->named, [](const LogColumn& column) {
      return column.is_home_made && column.unit.empty() &&
             (column.name == "memory.total" || column.name == "memory.free");
    });
    // No card has under 300 MiB or over 300 GiB. Without its total, a small number could also be a percentage.
    if (most >= 3e8) return take_as(at, "B");
    if (most > 300 && most < 4e5) return take_as(at, "MiB");
    if (most > 1 && most <= 300 && has_total) return take_as(at, "GiB");
    drop(at);
  }

  void find_time_column() {
    if (layout().has(Role::kTime)) return;
    for (std::size_t at = 0; at < named_.size(); ++at) {
      const Role role = named_[at].role;
      const bool is_unnamed = role == Role::kUnknown || (role == Role::kUseless && named_[at].written.empty());
      // A count of bytes can be as large as epoch seconds, but does not rise by a few in each row.
      const bool is_epoch =
          seen(at).is_epoch() && seen(at).is_rising() && seen(at).falls == 0 &&
          epoch_seconds(seen(at).most) - epoch_seconds(seen(at).least) < 3600 * static_cast<double>(seen(at).values);
      if ((is_unnamed || role == Role::kDate) && (seen(at).is_times() || is_epoch)) {
        named_[at] = taken_for("time", named_[at]);
        return;
      }
    }
  }

  const Survey& survey_;
  const LogFacts& facts_;
  std::vector<LogColumn> named_;
};

std::string meaning_text(const LogColumn& column) {
  const std::string name = column.name == "gpu" ? "the GPU's index" : column.name;
  constexpr auto kPhrases = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"", ""},
       {"%", ""},
       {"0-1", " from 0 to 1"},
       {"B", " in bytes"},
       {"s", " in seconds"},
       {"utc", " in UTC"},
       {"days", " in a spreadsheet's days"},
       {"mm:ss", " in minutes and seconds, with no gap of an hour"}});
  const auto* phrase = std::ranges::find(kPhrases, column.unit, &std::pair<std::string_view, std::string_view>::first);
  return fmt::format("{} for {}{}{}", quote(column.written), column.gpu ? fmt::format("GPU {}'s ", *column.gpu) : "",
                     name, phrase == kPhrases.end() ? " in " + column.unit : std::string{phrase->second});
}

}  // namespace

Layout settle_meanings(const Survey& survey, const LogFacts& facts) { return MeaningSettler{survey, facts}.settle(); }

Layout with_meanings_of(const Layout& settled, const Layout& later) {
  if (later.has_names_of(settled)) return settled;
  std::vector<LogColumn> named = later.named;
  for (LogColumn& column : named) {
    const auto same = std::ranges::find(settled.named, column.written, &LogColumn::written);
    if (same != settled.named.end()) column = *same;
  }
  return {std::move(named), later.separator, later.line};
}

std::vector<std::string> remarks_on_meanings(const Layout& settled, const Survey& survey) {
  std::vector<std::string> taken;
  std::vector<std::string> skipped = settled.unknown_names();
  for (const LogColumn& column : settled.columns) {
    if (column.is_home_made && column.role == Role::kUseless) skipped.push_back(quote(column.written));
    if (column.is_home_made && column.role != Role::kUseless) taken.push_back(meaning_text(column));
  }
  std::vector<std::string> remarks;
  if (!taken.empty())
    remarks.push_back("took " + join(taken, ", ") + (settled.line > 0 ? "; --columns overrides that" : ""));
  if (!skipped.empty())
    remarks.push_back("skipped the columns whose meaning or unit is not known, or not needed: " + join(skipped, ", "));
  // An export has every reading that its job had.
  if (!settled.has(Channel::kGpuUtilization) && !settled.has(Role::kKind))
    remarks.push_back("no column is the GPU's load, which most findings need. " + how_to_name_load(settled, survey));
  return remarks;
}

}  // namespace gpuyard
