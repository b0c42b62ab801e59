#pragma once

#include "formats/config.h"

namespace gpuyard {

/// The user's file, with the system's `[client]` and `[slurm] bin` where it has none. Throws Failure.
Config users_config();
inline ClientConfig client_config() { return users_config().client; }
/// The user's `[mail]`, or else the system's. A wrong key in another table does not keep a mail from going out.
MailSettings users_mail_settings();

/// The answer to a route of docs/reference/api.md at `[client] url`, which must be set. It runs curl, so that no other
/// command pays for TLS. Whatever is not gpuyard's answer becomes an error of one line.
Result<std::string> fetch_route(const ClientConfig& config, const std::string& route);

}  // namespace gpuyard
