#include "formats/logs/delimited.h"

#include "formats/logs/header.h"
#include "formats/logs/values.h"

namespace gpuyard {
namespace {

/// A quote that stays open for longer is taken for a stray one.
constexpr std::size_t kMostLinesInACell = 16;

bool is_word(std::string_view cell) {
  return !cell.empty() && std::ranges::none_of(cell, is_digit) && !is_missing(cell);
}

bool has_value(std::span<const std::string_view> cells) { return std::ranges::any_of(cells, starts_with_digit); }

bool has_spaced_cell(std::span<const std::string_view> cells) {
  return cells.size() > 1 &&
         std::ranges::any_of(cells, [](std::string_view cell) { return cell.find(' ') != std::string_view::npos; });
}

}  // namespace

DelimitedReader::DelimitedReader(RowSink& sink, const std::optional<std::string>& columns)
    : sink_(sink), is_listed_(columns.has_value()) {
  if (columns) layout_.emplace(columns_listed(*columns), ',');
}

void DelimitedReader::take(const LogLine& line) {
  const bool has_odd_quote =
      line.text.find('"') != std::string_view::npos && std::ranges::count(line.text, '"') % 2 == 1;
  const bool is_broken = line.may_lack_start || (line.may_lack_end && !has_odd_quote);
  if (!held_.empty() && (is_broken || held_.size() == kMostLinesInACell)) take_held_apart();
  if (held_.empty() && (!has_odd_quote || line.may_lack_start || line.may_lack_end)) return take_record(line);
  if (held_.empty()) first_held_ = line.number;
  held_.emplace_back(line.text);
  if (held_.size() > 1 && has_odd_quote) take_record({join(std::exchange(held_, {}), "\n"), first_held_});
}

void DelimitedReader::take_held_apart() {
  // The first lacks at least its closing quote.
  for (std::size_t at = 0; at < held_.size(); ++at) take_record({held_[at], first_held_ + at, false, at == 0});
  held_.clear();
}

std::vector<std::string> DelimitedReader::finish() {
  take_held_apart();
  if (!has_rows_ && !misfit_.empty()) refuse("{}", misfit_);
  std::vector<std::string> remarks;
  if (cut_line_) remarks.push_back(fmt::format("left out line {}, which seems cut short", *cut_line_));
  if (skipped_ > 0)
    remarks.push_back(fmt::format("skipped {} of text, first {}", counted(skipped_, "line"), first_skipped_));
  return remarks;
}

/// Blank lines, rules, and what other commands of the same loop wrote.
bool DelimitedReader::is_passed_over(const LogLine& line) {
  const std::string_view text = line.text;
  if (text.ends_with('|') || text.ends_with('+')) {
    has_smi_tables_ |= text.find("NVIDIA-SMI") != text.npos || text.find("Pwr:Usage") != text.npos;
    if (has_smi_tables_) return true;
  }
  if (starts_with_digit(text)) return false;
  if (text.find_first_not_of(" \t,;\"") == text.npos) return true;
  return text.size() > 2 && text.find_first_not_of("-=*_~+") == text.npos;
}

/// A logger that was killed and started again leaves part of a row or of a header before its next header.
bool DelimitedReader::repeats_header(std::string_view line) const {
  if (header_.empty() || !line.ends_with(header_)) return false;
  const std::string_view before = line.substr(0, line.size() - header_.size());
  return header_.starts_with(before) || (has_rows_ && std::ranges::any_of(before, is_digit));
}

/// A message among the rows, such as `2026-03-02 09:00:00,123 - INFO - saved`: words, and no figure where one belongs.
bool DelimitedReader::is_message() const {
  const auto has_word = [](std::string_view cell) {
    return std::search_n(cell.begin(), cell.end(), 4, true,
                         [](unsigned char letter, bool) { return std::isalpha(letter) != 0; }) != cell.end();
  };
  for (std::size_t at = 0; at < std::min(cells_.size(), layout_->columns.size()); ++at) {
    if (layout_->columns[at].role == Role::kReading && starts_with_digit(cells_[at]) && !has_word(cells_[at]))
      return false;
  }
  return has_word(cells_.back()) && cells_.back().find(' ') != std::string_view::npos &&
         layout_->place(Role::kName) != cells_.size() - 1;
}

void DelimitedReader::take_record(const LogLine& line) {
  if (line.may_lack_start) cut_line_.reset();  // The remark on holes covers it.
  if (is_passed_over(line)) return;
  if (repeats_header(line.text)) return restart();
  if (is_listed_ && !has_rows_) find_separator(line.text);
  const bool is_comment = line.text.starts_with('#');
  cells_.clear();
  if (layout_ && !is_comment) split_cells(line.text, layout_->separator, cells_);
  const std::size_t columns = layout_ ? layout_->columns.size() : 0;
  while (cells_.size() > columns && cells_.back().empty()) cells_.pop_back();
  if (take_date_line(line)) return;
  if (!layout_ || is_comment) return take_text(line);
  take_cells(line);
}

void DelimitedReader::take_cells(const LogLine& line) {
  const std::size_t columns = layout_->columns.size();
  const bool has_number = has_value(cells_);
  if (is_among_processes_ && has_number) return;
  if (has_number && cells_.size() != columns && is_message()) return skip(line);
  if (has_number && cells_.size() + 1 == columns && !line.may_lack_start && !line.may_lack_end) lend_time();
  const auto time = layout_->place(Role::kTime);
  if (cells_.size() == columns && time && (is_word(cells_[*time]) || (!has_number && is_missing(cells_[*time]))))
    return take_text(line);  // Such as `Total`, or a row of units.
  if (cells_.size() == columns && (has_number || std::ranges::all_of(cells_, is_missing))) return take_row(line);
  if (line.may_lack_start) return;
  // The driver's complaints have numbers in them, but no separators.
  if (!has_rows_ || !has_number || (layout_->separator == ' ' && !starts_with_digit(cells_[0]))) return take_text(line);
  // A short line is a fault only once a row follows it.
  if (cells_.size() > columns || cut_line_) refuse("{}", misfit_.empty() ? misfit(line.number) : misfit_);
  cut_line_ = line.number;
  misfit_ = misfit(line.number);
}

bool DelimitedReader::take_date_line(const LogLine& line) {
  const bool has_times = layout_ && layout_->has(Role::kTime);
  const bool fits = layout_ && cells_.size() == layout_->columns.size();
  if (line.may_lack_end || (fits && has_times)) return false;
  if (fits && starts_with_digit(cells_[0])) {
    // A count of bytes looks like epoch seconds, and a column of no known name may be the time.
    const LogColumn& first = layout_->columns[0];
    const bool has_clock = cells_[0].find(':') != std::string_view::npos;
    const bool is_no_value = has_clock ? cells_.size() == 1 || first.role == Role::kReading
                                       : cells_.size() == 1 && first.is_load() && cells_[0].size() >= 10;
    if (!is_no_value) return false;
  }
  const auto time = time_of_date_line(line.text);
  if (!time) return false;
  const bool may_be_row =
      (fits && cells_.size() > 1) || ((has_times || is_listed_) && has_value(cells_) && cells_.size() > 1);
  if (time->other_numbers > 0 && may_be_row) return false;
  is_among_processes_ = false;
  sink_.date(*time, line.number);
  return true;
}

/// `echo "$(date),$(nvidia-smi ...)"` puts the time before its first GPU only.
void DelimitedReader::lend_time() {
  constexpr std::size_t kShortestTime = 8;
  const std::string_view first = cells_[0];
  if (first_cell_.size() < kShortestTime || layout_->place(Role::kTime) != 0U) return;
  const bool is_time = first.size() >= kShortestTime && (to_number<double>(first) || time_of_cell(first));
  // A row that is cut within its time has one cell.
  const bool is_cut_time = cells_.size() == 1 && first.size() > 3 && first_cell_.starts_with(first.substr(0, 4));
  if (!is_time && !is_cut_time) cells_.insert(cells_.begin(), first_cell_);
}

bool DelimitedReader::is_whole(const LogLine& line) const {
  if (!has_rows_) return true;
  if (line.may_lack_start && cells_[0].size() < first_cell_.size()) return false;
  return !line.may_lack_end || (layout_->separator == ' ' && line.text.ends_with(' ')) ||
         last_cells_.is_whole(cells_.back(), layout_->columns.back());
}

void DelimitedReader::take_row(const LogLine& line) {
  if (cut_line_) refuse("{}", misfit_);
  if (!is_whole(line)) {
    if (line.may_lack_end) {
      cut_line_ = line.number;
      misfit_ = fmt::format("line {}: is cut short: correct or remove the line", line.number);
    }
    return;
  }
  // Without a header, what came before may have been a title.
  if (!has_rows_ && !misfit_.empty() && !is_listed_) refuse("{}", misfit_);
  if (!std::exchange(has_rows_, true)) {
    misfit_.clear();
    sink_.begin(*layout_);
  }
  last_cells_.see(cells_.back());
  sink_.add(cells_, line.number);
  if (cells_[0].data() != first_cell_.data()) first_cell_ = cells_[0];
}

void DelimitedReader::take_text(const LogLine& line) {
  if (line.text == units_) return;
  if (is_header_of_processes(line.text) && !(is_listed_ && !has_rows_)) {
    is_among_processes_ = true;
  } else if (is_listed_) {
    if (!has_rows_) keep_shares_of_header(line);
  } else if (!(has_rows_ && (line.may_lack_end || line.may_lack_start)) && take_header(line)) {
    return;
  }
  if (line.text.starts_with('#')) {
    units_ = line.text;
  } else if (has_rows_) {
    skip(line);
  } else if (layout_ && misfit_.empty() && cells_.size() != layout_->columns.size() && has_value(cells_) &&
             (is_listed_ || layout_->columns.size() > 1 || cells_.size() > 1)) {
    misfit_ = misfit(line.number);
  }
}

void DelimitedReader::skip(const LogLine& line) {
  if (skipped_++ == 0) first_skipped_ = fmt::format("on line {}: {}", line.number, quote(line.text));
}

bool DelimitedReader::take_header(const LogLine& line) {
  // A title that is one known word gives way to any header.
  const bool is_settled = layout_ && (has_rows_ || layout_->columns.size() > 1);
  auto announced = layout_of_header(line, is_settled ? 2 : 1);
  if (!announced || (has_rows_ && announced->channels.empty() && !layout_->channels.empty())) return false;
  layout_ = std::move(announced);
  // Until there are rows, a later line may be the header.
  if (has_rows_) sink_.begin(*layout_);
  header_ = line.text;
  restart();
  return true;
}

/// --columns renames a column, and DCGM's shares run from 0 to 1 under any name.
void DelimitedReader::keep_shares_of_header(const LogLine& line) {
  if (cells_.size() != layout_->columns.size()) return;
  std::vector<LogColumn> named = layout_->named;
  for (std::size_t at = 0; at < named.size(); ++at) {
    const LogColumn own = column_named(cells_[at].substr(0, cells_[at].find_first_of("[(")));
    if (own.scale == 100 && named[at].set_unit("0-1")) named[at].unit.clear();
  }
  layout_.emplace(std::move(named), layout_->separator, line.number);
  if (std::ranges::all_of(cells_, [](std::string_view cell) { return !cell.empty(); })) header_ = line.text;
}

void DelimitedReader::restart() {
  sink_.restart();
  is_among_processes_ = false;
  cut_line_.reset();
  misfit_.clear();
}

void DelimitedReader::find_separator(std::string_view line) {
  std::size_t most = 0;
  // Decimal commas can be as many as the semicolons between them, so the comma is tried last.
  for (const char separator : {';', '\t', '|', ',', kWideGap, ' '}) {
    split_cells(line, separator, cells_);
    const bool fits = cells_.size() == layout_->columns.size();
    if (separator == kWideGap && most > 1) return;
    if (separator == kWideGap && (!fits || !has_spaced_cell(cells_))) continue;
    if (fits || cells_.size() > most) layout_->separator = separator;
    if (fits && (cells_.size() > 1 || separator == ' ')) return;
    most = std::max(most, cells_.size());
  }
}

std::string DelimitedReader::misfit(std::size_t line) const {
  const std::size_t columns = layout_->columns.size();
  return fmt::format("line {}: has {}, but {} names {}: {}", line, counted(cells_.size(), "value"),
                     is_listed_ ? "--columns" : "the header", counted(columns, "column"),
                     is_listed_ && !has_rows_ ? "name each, and write - for one to skip"
                     : cells_.size() > columns && layout_->separator == ','
                         ? "if its numbers have commas, quote them or separate by semicolons; or else remove the line"
                         : "correct or remove the line");
}

}  // namespace gpuyard
