#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/ids.h"
#include "base/time.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gpuyard {

/// The file holds what SQLite or we cannot read.
struct Damage : Failure {
  using Failure::Failure;
};

struct Blob {
  std::string_view bytes;
};

/// A statement in use. Text and blobs that it returns last until its next step.
class Query {
 public:
  explicit Query(sqlite3_stmt* statement) : statement_(statement) {}
  Query(Query&& other) noexcept : statement_(std::exchange(other.statement_, nullptr)) {}
  Query& operator=(Query&&) = delete;
  ~Query();

  bool next_row();
  [[nodiscard]] bool is_null(int column) const;
  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] WallTime time(int column) const { return WallTime{Duration{integer(column)}}; }
  [[nodiscard]] std::string_view bytes(int column) const;
  [[nodiscard]] std::string text(int column) const { return std::string{bytes(column)}; }

  void bind(int place, std::int64_t value);
  void bind(int place, std::string_view value);
  void bind(int place, Blob value);
  void bind(int place, WallTime value) { bind(place, value.time_since_epoch().count()); }
  template <class Enum>
    requires std::is_enum_v<Enum>
  void bind(int place, Enum value) {
    bind(place, static_cast<std::int64_t>(raw(value)));
  }
  template <class T>
  void bind(int place, const std::optional<T>& value) {
    if (value) bind(place, *value);
  }

 private:
  sqlite3_stmt* statement_;
};

/// A SQLite connection for one thread. Every failure throws Failure.
class Database {
 public:
  explicit Database(const std::string& path);

  /// Closes the file as it is, without moving its log into it, and opens `path` in its place.
  void abandon_for(const std::string& path);
  /// Whether closing or detaching a file leaves it as it is.
  void leave_untouched(bool untouched);

  void run_script(const std::string& sql);

  template <class... Values>
  Query query(std::string_view sql, const Values&... values) {
    Query query{prepared(sql)};
    [[maybe_unused]] int place = 0;
    (query.bind(++place, values), ...);
    return query;
  }

  template <class... Values>
  void run(std::string_view sql, const Values&... values) {
    for (Query rows = query(sql, values...); rows.next_row();) {
    }
  }

  /// The first column of the first row, unless there is none or it is null.
  template <class... Values>
  std::optional<std::int64_t> number(std::string_view sql, const Values&... values) {
    Query rows = query(sql, values...);
    return rows.next_row() && !rows.is_null(0) ? std::optional{rows.integer(0)} : std::nullopt;
  }

  /// All of `work` or none of it.
  void transaction(const std::function<void()>& work);

 private:
  sqlite3_stmt* prepared(std::string_view sql);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>, std::less<>> statements_;
};

}  // namespace gpuyard
