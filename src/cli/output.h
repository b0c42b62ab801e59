#pragma once

#include <string>
#include <vector>

namespace gpuyard {

/// To stdout. Throws Failure if it cannot be written.
void print(std::string_view text);

/// Columns that a terminal gives to UTF-8 text.
std::size_t text_width(std::string_view text);
std::string padded(std::string_view text, std::size_t width);

/// Rows of cells, shown in aligned columns. Cells are made printable.
class Table {
 public:
  /// A heading that starts with `>` has its column aligned to the right.
  explicit Table(std::vector<std::string> headings);

  void add(std::vector<std::string> cells);
  /// Leaves out these columns, in this order, for as long as a terminal on stdout is too narrow for the table.
  void fit_terminal(std::initializer_list<std::string_view> dispensable);
  [[nodiscard]] std::string text() const;

 private:
  [[nodiscard]] std::vector<std::size_t> widths() const;
  std::vector<bool> to_the_right_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace gpuyard
