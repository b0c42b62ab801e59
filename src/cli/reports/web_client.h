#pragma once

#include "formats/config.h"

namespace gpuyard {

/// The user's keys override the system's. Throws Failure.
ClientConfig client_config();

/// The answer to a route of docs/api.md at `[client] url`, which must be set. It runs curl, so that no other command
/// pays for TLS. Whatever is not gpuyard's answer becomes an error of one line.
Result<std::string> fetch_route(const ClientConfig& config, const std::string& route);

}  // namespace gpuyard
