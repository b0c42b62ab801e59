#include "history/settings.h"

namespace gpuyard {

std::optional<std::string> HistorySettings::get(std::string_view name) {
  Query row = database_.query("SELECT value FROM settings WHERE name = ?", name);
  return row.next_row() ? std::optional{row.text(0)} : std::nullopt;
}

std::vector<std::string> HistorySettings::in_folder(std::string_view folder) {
  std::vector<std::string> values;
  Query rows = database_.query("SELECT value FROM settings WHERE name GLOB ? || '/*'", folder);
  while (rows.next_row()) values.push_back(rows.text(0));
  return values;
}

void HistorySettings::write_changes() {
  for (const auto& [name, value] : staged_) {
    if (value) {
      database_.run("REPLACE INTO settings VALUES (?, ?)", name, *value);
    } else {
      database_.run("DELETE FROM settings WHERE name = ?", name);
    }
  }
}

}  // namespace gpuyard
