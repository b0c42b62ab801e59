#include "formats/logs/log.h"

#include <algorithm>

#include "base/text.h"
#include "formats/logs/lines.h"
#include "formats/logs/rows.h"

namespace gpuyard {
namespace {

constexpr std::size_t kMostLinesBeforeRows = 100;

bool starts_with_digit(std::string_view cell) { return !cell.empty() && cell.front() >= '0' && cell.front() <= '9'; }

bool is_word(std::string_view cell) {
  return !cell.empty() && !starts_with_digit(cell) && cell.find_first_of("0123456789") == std::string_view::npos &&
         !is_missing(cell);
}

/// Tells whether the last cell of a line that lacks its line break is whole, by what its column has held.
class LastCells {
 public:
  void see(std::string_view cell) {
    widest_ = std::max(widest_, cell.size());
    if (!cell.empty() || previous_.empty()) previous_ = cell;
    was_empty_ = cell.empty();
  }

  [[nodiscard]] bool is_whole(std::string_view cell, const LogColumn& column) const {
    const Role role = column.role;
    if (role >= Role::kUseless || (role >= Role::kName && role < Role::kReading) || cell == previous_) return true;
    if (cell.empty()) return was_empty_;
    if (role < Role::kReading || role >= Role::kThrottleMask || !starts_with_digit(cell))
      return (widest_ > 0 && cell.size() >= widest_) || cell.ends_with(']') || cell.ends_with("Active");
    if (!starts_with_digit(previous_)) return false;
    const std::string_view ending = after_whole_part(previous_);
    if (!ending.empty()) return after_whole_part(cell).size() >= ending.size();
    // No digit can follow 0, or a percentage over 10.
    if (info(column.channel).column.ends_with("_percent")) return cell == "0" || to_number<double>(cell) > 10;
    return cell == "0" || cell.size() >= widest_;
  }

 private:
  /// Decimals and the unit.
  static std::string_view after_whole_part(std::string_view cell) {
    return cell.substr(std::min(cell.find_first_not_of("0123456789"), cell.size()));
  }

  std::string previous_;
  std::size_t widest_ = 0;
  bool was_empty_ = false;
};

/// Tells a log's rows from its titles, headers and damage.
class LogReader {
 public:
  LogReader(int fd, const LogFacts& facts) : lines_(fd), facts_(facts) {
    if (facts.columns) layout_.emplace(columns_listed(*facts.columns), ',');
  }

  Log read() {
    try {
      while (const auto line = lines_.next()) take(*line);
    } catch (const Failure& failure) {
      if (failure.error.message.starts_with("line ")) throw;
      refuse("line {}: {}", lines_.number(), failure.error.message);
    }
    if (!rows_) refuse_for_lack_of_rows();
    Log log{rows_->finish()};
    if (const auto unknown = layout_->unknown_names(); !unknown.empty())
      log.remarks.push_back("skipped the columns that are not known: " + join(unknown, ", "));
    if (cut_line_) log.remarks.push_back(fmt::format("left out line {}, which seems cut short", *cut_line_));
    if (skipped_ > 0)
      log.remarks.push_back(fmt::format("skipped {} of text, first {}", counted(skipped_, "line"), first_skipped_));
    return log;
  }

 private:
  void take(std::string_view line) {
    if (line.find_first_not_of(" \t,;\"") == std::string_view::npos) return;
    if (!rows_ && ++lines_before_rows_ > kMostLinesBeforeRows) refuse_for_lack_of_rows();
    if (line == header_ || (rows_ && !header_.empty() && line.ends_with(header_))) return restart();
    if (facts_.columns && !rows_) find_separator(line);
    if (!layout_ || line.starts_with('#')) return take_text(line);
    split_cells(line, layout_->separator, cells_);
    const std::size_t columns = layout_->columns.size();
    while (cells_.size() > columns && cells_.back().empty()) cells_.pop_back();
    const bool has_number = std::ranges::any_of(cells_, starts_with_digit);
    const auto time = layout_->place(Role::kTime);
    if (cells_.size() == columns && time && is_word(cells_[*time])) return take_text(line);  // Such as `Total`.
    if (cells_.size() == columns && (has_number || std::ranges::all_of(cells_, is_missing))) return take_row(line);
    // The driver's complaints have numbers in them, but no separators.
    if (!rows_ || !has_number || (layout_->separator == ' ' && !starts_with_digit(cells_[0]))) return take_text(line);
    // A short line is a fault only once a row follows it.
    if (cells_.size() > columns || cut_line_) refuse("{}", misfit_.empty() ? misfit() : misfit_);
    cut_line_ = lines_.number();
    misfit_ = misfit();
  }

  void take_row(std::string_view line) {
    if (cut_line_) refuse("{}", misfit_);
    if (lines_.is_unfinished() && rows_ && !(layout_->separator == ' ' && line.ends_with(' ')) &&
        !last_cells_.is_whole(cells_.back(), layout_->columns.back())) {
      cut_line_ = lines_.number();
      return;
    }
    if (!rows_) {
      // Without a header, what came before may have been a title.
      if (!misfit_.empty() && !facts_.columns) refuse("{}", misfit_);
      rows_.emplace(*layout_, facts_);
      misfit_.clear();
    }
    last_cells_.see(cells_.back());
    rows_->add(*layout_, cells_, lines_.number());
  }

  void take_text(std::string_view line) {
    if (line == units_) return;
    if (!facts_.columns && !(rows_ && lines_.is_unfinished()) && take_header(line)) return;
    if (line.starts_with('#')) {
      units_ = line;
    } else if (rows_) {
      if (skipped_++ == 0) first_skipped_ = fmt::format("on line {}: {}", lines_.number(), quote(line));
    } else if (layout_ && misfit_.empty() && cells_.size() != layout_->columns.size() &&
               std::ranges::any_of(cells_, starts_with_digit)) {
      misfit_ = misfit();
    } else if (first_line_.empty()) {
      first_line_ = fmt::format("line {}: {}", lines_.number(), quote(line));
    }
  }

  bool take_header(std::string_view line) {
    auto announced = Layout::of_header(line, layout_ ? 2 : 1);
    if (!announced) return false;
    const auto differs = [&](Role role) { return announced->has(role) != layout_->has(role); };
    if (rows_ && (announced->channels != layout_->channels ||
                  std::ranges::any_of(std::array{Role::kTime, Role::kDuration, Role::kGpu, Role::kUuid, Role::kOtherId},
                                      differs))) {
      if (announced->channels.empty()) return false;
      refuse("this header has other columns than the one before: split the file here");
    }
    layout_ = std::move(announced);
    header_ = line;
    restart();
    return true;
  }

  /// A logger that was killed and started again leaves part of a line before its header.
  void restart() {
    if (rows_) rows_->restart();
    cut_line_.reset();
    misfit_.clear();
  }

  void find_separator(std::string_view line) {
    std::size_t most = 0;
    // Decimal commas can be as many as the semicolons between them, so the comma is tried last.
    for (const char separator : {';', '\t', '|', ',', ' '}) {
      split_cells(line, separator, cells_);
      const bool fits = cells_.size() == layout_->columns.size();
      if (separator == ' ' && most > 1) return;
      if (fits || cells_.size() > most) layout_->separator = separator;
      if (fits && (cells_.size() > 1 || separator == ' ')) return;
      most = std::max(most, cells_.size());
    }
  }

  [[nodiscard]] std::string misfit() const {
    const std::size_t columns = layout_->columns.size();
    return fmt::format("line {}: has {}, but {} names {}: {}", lines_.number(), counted(cells_.size(), "value"),
                       facts_.columns ? "--columns" : "the header", counted(columns, "column"),
                       facts_.columns && !rows_ ? "name each, and write - for one to skip"
                       : cells_.size() > columns && layout_->separator == ','
                           ? "if its numbers have commas, quote them or separate by semicolons; or else remove the line"
                           : "correct or remove the line");
  }

  [[noreturn]] void refuse_for_lack_of_rows() const {
    if (!misfit_.empty()) refuse("{}", misfit_);
    if (layout_ || first_line_.empty()) refuse("there are no samples in it");
    refuse(
        "{} is no header that is known, and none follows. Name the columns in their order, as in "
        "--columns timestamp,index,utilization.gpu,memory.used,memory.total",
        first_line_);
  }

  LineReader lines_;
  const LogFacts& facts_;
  std::optional<Layout> layout_;
  std::optional<RowSorter> rows_;
  std::vector<std::string_view> cells_;
  LastCells last_cells_;
  std::string header_;
  std::string units_;  // dmon repeats this line under each header.
  std::string first_line_;
  std::size_t lines_before_rows_ = 0;
  std::optional<std::size_t> cut_line_;
  std::string misfit_;
  std::size_t skipped_ = 0;
  std::string first_skipped_;
};

}  // namespace

Result<Log> read_log(int fd, const LogFacts& facts) {
  try {
    return LogReader{fd, facts}.read();
  } catch (const Failure& failure) {
    return failure.error;
  }
}

}  // namespace gpuyard
