#pragma once

#include "history/database.h"

namespace gpuyard {

/// Job::state() of a row of "jobs". SQLite uses the index on it only for a query that has this very text, so a change
/// needs a new format.
constexpr std::string_view kStateOfJob = R"sql(CASE
  WHEN end IS NULL THEN 'running'
  WHEN NOT json_valid(detail) THEN 'ended'
  WHEN json_extract(detail, '$.state') IS NOT NULL THEN json_extract(detail, '$.state')
  WHEN json_extract(detail, '$.exit_code') = 0 THEN 'succeeded'
  WHEN json_extract(detail, '$.oom_kills') > 0 THEN 'out-of-memory'
  WHEN coalesce(json_extract(detail, '$.exit_code'), json_extract(detail, '$.signal')) IS NOT NULL THEN 'failed'
  ELSE 'ended' END)sql";

enum class Disk { kLocal, kNetwork };

/// Sets up a new history or brings an older one up to date. One from a newer version is refused untouched.
void prepare_history(Database& database, const std::string& path, Disk disk);

}  // namespace gpuyard
