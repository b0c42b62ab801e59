#pragma once

#include <vector>

#include "history/database.h"

namespace gpuyard {

/// Named texts that a daemon keeps for the next one. Reads see only what has been committed.
class HistorySettings {
 public:
  explicit HistorySettings(Database& database) : database_(database) {}

  std::optional<std::string> get(std::string_view name);
  /// The values of those named `FOLDER/...`.
  std::vector<std::string> in_folder(std::string_view folder);
  /// Has the next commit write the value, or delete the setting if there is none.
  void stage(const std::string& name, std::optional<std::string> value) { staged_[name] = std::move(value); }

  [[nodiscard]] bool has_changes() const { return !staged_.empty(); }
  /// Call inside a transaction, and call `mark_written` once that has succeeded.
  void write_changes();
  void mark_written() { staged_.clear(); }

 private:
  Database& database_;
  std::map<std::string, std::optional<std::string>> staged_;
};

}  // namespace gpuyard
