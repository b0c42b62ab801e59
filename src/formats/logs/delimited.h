#pragma once

#include "formats/logs/last_cells.h"
#include "formats/logs/reader.h"

namespace gpuyard {

/// Rows of cells under a header, or under the names that --columns gives: CSV in its dialects, and `nvidia-smi dmon`.
/// Tells them from titles, date lines and damage.
class DelimitedReader : public FormatReader {
 public:
  DelimitedReader(RowSink& sink, const std::optional<std::string>& columns);

  void take(const LogLine& line) override;
  std::vector<std::string> finish() override;

 private:
  void take_held_apart();
  void take_record(const LogLine& line);
  bool is_passed_over(const LogLine& line);
  [[nodiscard]] bool repeats_header(std::string_view line) const;
  [[nodiscard]] bool is_message() const;
  void take_cells(const LogLine& line);
  bool take_date_line(const LogLine& line);
  void lend_time();
  [[nodiscard]] bool is_whole(const LogLine& line) const;
  void take_row(const LogLine& line);
  void take_text(const LogLine& line);
  void skip(const LogLine& line);
  bool take_header(const LogLine& line);
  void keep_shares_of_header(const LogLine& line);
  void restart();
  void find_separator(std::string_view line);
  [[nodiscard]] std::string misfit(std::size_t line) const;

  RowSink& sink_;
  bool is_listed_;
  std::optional<Layout> layout_;
  bool has_rows_ = false;
  std::vector<std::string_view> cells_;
  std::vector<std::string> held_;  // Lines within a quote that is still open.
  std::size_t first_held_ = 0;
  LastCells last_cells_;
  std::string first_cell_;  // Of the latest row.
  std::string header_;
  std::string units_;  // dmon repeats this line under each header.
  bool has_smi_tables_ = false;
  bool is_among_processes_ = false;
  std::optional<std::size_t> cut_line_;
  std::string misfit_;
  std::size_t skipped_ = 0;
  std::string first_skipped_;
};

}  // namespace gpuyard
