#include "history/database.h"

#include <sqlite3.h>

#include "base/text.h"

namespace gpuyard {
namespace {

std::string_view remedy(int status) {
  switch (status & 0xff) {
    case SQLITE_FULL:
      return "free some space on its disk";
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
      return "close the other program that has it open";
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return "check its disk, and restart the daemon";
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
    case SQLITE_PERM:
      return "make it and its folder writable, or choose another folder with --state-dir";
    default:
      return "check its disk";
  }
}

void check(int status, sqlite3* connection) {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  const char* path = ::sqlite3_db_filename(connection, "main");
  const Error error = fail(Fault::kUnavailable, "cannot use the history {}: {}; {}",
                           printable(path == nullptr ? "" : path), ::sqlite3_errmsg(connection), remedy(status));
  if ((status & 0xff) == SQLITE_CORRUPT || (status & 0xff) == SQLITE_NOTADB) throw Damage{error};
  throw Failure{error};
}

}  // namespace

Query::~Query() {
  if (statement_ == nullptr) return;
  ::sqlite3_reset(statement_);
  ::sqlite3_clear_bindings(statement_);
}

bool Query::next_row() {
  const int status = ::sqlite3_step(statement_);
  check(status, ::sqlite3_db_handle(statement_));
  return status == SQLITE_ROW;
}

bool Query::is_null(int column) const { return ::sqlite3_column_type(statement_, column) == SQLITE_NULL; }

std::int64_t Query::integer(int column) const { return ::sqlite3_column_int64(statement_, column); }

std::string_view Query::bytes(int column) const {
  const auto* data = static_cast<const char*>(::sqlite3_column_blob(statement_, column));
  return {data, static_cast<std::size_t>(::sqlite3_column_bytes(statement_, column))};
}

void Query::bind(int place, std::int64_t value) { ::sqlite3_bind_int64(statement_, place, value); }

// A null pointer would bind NULL, not an empty value.
void Query::bind(int place, std::string_view value) {
  ::sqlite3_bind_text64(statement_, place, value.empty() ? "" : value.data(), value.size(), SQLITE_TRANSIENT,
                        SQLITE_UTF8);
}

void Query::bind(int place, Blob value) {
  ::sqlite3_bind_blob64(statement_, place, value.bytes.empty() ? "" : value.bytes.data(), value.bytes.size(),
                        SQLITE_TRANSIENT);
}

Database::Database(const std::string& path) : connection_(nullptr, ::sqlite3_close) {
  sqlite3* opened = nullptr;
  const int status = ::sqlite3_open_v2(path.c_str(), &opened,
                                       SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(opened);
  if (status != SQLITE_OK) {
    throw Failure{fail(Fault::kUnavailable, "cannot open the history {}: {}; {}", printable(path),
                       errno_text(::sqlite3_system_errno(opened)), remedy(status))};
  }
  ::sqlite3_busy_timeout(opened, 1000);
}

void Database::abandon_for(const std::string& path) {
  Database next{path};
  leave_untouched(true);
  statements_.clear();
  connection_ = std::move(next.connection_);
}

void Database::leave_untouched(bool untouched) {
  ::sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, untouched ? 1 : 0, nullptr);
}

void Database::run_script(const std::string& sql) {
  check(::sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr), connection_.get());
}

void Database::transaction(const std::function<void()>& work) {
  run("BEGIN IMMEDIATE");
  try {
    work();
    run("COMMIT");
  } catch (...) {
    // Fails where SQLite has rolled back by itself.
    ::sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

sqlite3_stmt* Database::prepared(std::string_view sql) {
  if (const auto known = statements_.find(sql); known != statements_.end()) return known->second.get();
  sqlite3_stmt* statement = nullptr;
  check(::sqlite3_prepare_v3(connection_.get(), sql.data(), static_cast<int>(sql.size()), SQLITE_PREPARE_PERSISTENT,
                             &statement, nullptr),
        connection_.get());
  statements_.try_emplace(std::string{sql}, statement, ::sqlite3_finalize);
  return statement;
}

}  // namespace gpuyard
