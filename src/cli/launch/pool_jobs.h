#pragma once

#include "cli/remote/pool.h"

namespace gpuyard {

/// Some of a user's jobs on one host.
struct JobsOnHost {
  PoolHost host;
  std::vector<std::string> ids;
};

/// From ids as people type them: `HOST:ID`, a bare id in a pool of one, or `last` for the newest of any host.
/// Each host comes once. Throws Failure.
std::vector<JobsOnHost> jobs_named(const Pool& pool, std::span<const std::string> words);

/// Has a host run gpuyard with `--json` after the user's login files, which may say where their jobs are kept.
Question question_as_user(const PoolHost& host, const std::string& command, std::span<const std::string> words);
/// Why such a question has no result, with the host's own code and its name.
std::optional<Error> error_of(const Answer& answer);

/// `g1:e17`
std::string pool_id(const PoolHost& host, std::string_view id);

}  // namespace gpuyard
