#pragma once

#include "cli/notify/due_notices.h"

// A notice that is due is an empty file, such as `e17.fail`, until the user's command has had it. A process of its own
// runs that command, so the runner neither waits for it nor repeats it after being killed.

namespace gpuyard {

Result<> post_notice(const std::string& outbox, const DueNotice& notice);
/// A job's notices are in the order in which they happened.
std::vector<DueNotice> posted_notices(const std::string& outbox);

/// `internal-notify OUTBOX`: runs the user's command for each notice in turn, unless another process is doing that.
int notify_main(std::span<const std::string> words);

}  // namespace gpuyard
