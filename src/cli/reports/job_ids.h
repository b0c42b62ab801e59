#pragma once

#include "api/client.h"

// Ids as people type them: in any letter case, or `last`.

namespace gpuyard {

/// A word may have several ids, with commas or spaces between them.
std::vector<std::string> split_ids(std::span<const std::string> words);

// These throw Failure.
std::string job_id(Client& client, std::string_view word);
/// Each once.
std::vector<std::string> job_ids(Client& client, std::span<const std::string> words);
std::vector<std::string> required_job_ids(Client& client, std::span<const std::string> words);

}  // namespace gpuyard
