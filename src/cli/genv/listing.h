#pragma once

#include "base/text.h"
#include "base/time.h"
#include "cli/subcommands.h"

// Genv's tables and comma-joined lines.

namespace gpuyard {

struct ListingColumn {
  std::string_view heading;
  std::size_t width = 0;  // It grows if a cell would fill it.
};

using ListingRow = std::vector<std::string>;

/// The flags of a `ps`, and the table that they ask for.
class Listing {
 public:
  /// A command and its `ps` may both declare them.
  void declare(Arguments& arguments);
  /// After parsing.
  void check(const Arguments& arguments) const;

  [[nodiscard]] bool as_json() const { return json_; }
  [[nodiscard]] std::string time_text(WallTime time, WallTime now) const;
  [[nodiscard]] std::string text(std::span<const ListingColumn> columns, std::vector<ListingRow> rows) const;

 private:
  std::optional<std::string> format_;
  bool no_header_ = false;
  bool timestamp_ = false;
  bool json_ = false;
};

/// Genv's plugins split lines at every comma and know no quoting. So whatever would split or quote a cell is spelled
/// out (`\x2c`), as control codes are, and what would be a formula in a spreadsheet gets an apostrophe in front.
std::string comma_line(std::span<const std::string> cells);

/// For an item of a list within a cell, which spaces and `+` divide.
std::string list_item(std::string_view text);

/// One of the names that `query --query` takes.
template <class Subject>
struct QueryField {
  std::string_view name;
  std::string (*value)(const Subject&);
};

template <class Subject>
class FieldQuery {
 public:
  FieldQuery(Arguments& arguments, std::span<const QueryField<Subject>> fields) : fields_(fields) {
    for (const auto& field : fields) names_.push_back(field.name);
    const std::vector<std::string> listed{names_.begin(), names_.end()};
    arguments.option("--query,--queries", "FIELD", asked_, "What to print: " + join(listed, ", "));
  }

  /// After parsing.
  void check(const Arguments& arguments) {
    if (asked_.empty()) end_misused(arguments, "--query is required");
    for (const std::string& name : asked_) chosen_.push_back(choose_word(arguments, "a field", name, names_));
  }

  [[nodiscard]] std::string line(const Subject& subject) const {
    ListingRow cells;
    for (const std::size_t field : chosen_) cells.push_back(fields_[field].value(subject));
    return comma_line(cells);
  }

 private:
  std::span<const QueryField<Subject>> fields_;
  std::vector<std::string_view> names_;
  std::vector<std::string> asked_;
  std::vector<std::size_t> chosen_;
};

}  // namespace gpuyard
