#pragma once

#include <string>
#include <vector>

#include "cli/output.h"

namespace gpuyard {

/// Rows of cells, shown in aligned columns. Cells are made printable.
///
/// A table that is too wide loses its dispensable columns, then has its names cut short, and its last column wrapped.
/// If that is not enough, each row becomes a list of its cells.
class Table {
 public:
  /// A heading that starts with `>` has its column aligned to the right, and one with `~` has names that may be cut.
  /// `dispensable` names the columns that may be left out, the least useful first.
  explicit Table(const std::vector<std::string>& headings, std::vector<std::string> dispensable = {});

  /// `link` gets a line of its own below the row, where a terminal can open it whole.
  void add(std::vector<std::string> cells, std::string_view link = "");
  /// More of the last row's last cell, which a terminal shows on a line of its own, and a pipe after a semicolon.
  void continue_row(std::string_view more);

  [[nodiscard]] std::string text(std::size_t width = stdout_width()) const;

 private:
  struct Column {
    std::size_t cell = 0;  // Its place in a row.
    std::size_t width = 0;
    bool to_the_right = false;
    bool may_be_cut = false;
  };
  struct Row {
    std::vector<std::string> cells;
    std::vector<std::string> more;
    std::string link;
  };

  /// Empty if no choice of columns fits.
  [[nodiscard]] std::vector<Column> columns_within(std::size_t width) const;
  [[nodiscard]] static std::string row_text(const Row& row, const std::vector<Column>& columns, std::size_t width);
  [[nodiscard]] std::string list_text(std::size_t width) const;

  std::vector<Column> columns_;
  std::vector<std::string> dispensable_;
  std::vector<Row> rows_;  // The headings come first.
};

}  // namespace gpuyard
