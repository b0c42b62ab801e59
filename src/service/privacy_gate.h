#pragma once

#include "model/privacy.h"
#include "server/control_server.h"

namespace gpuyard {

/// Stands before `answer`, and lets each user learn only of their own jobs. A request for which it has no rule is for
/// admins alone, so a new one leaks nothing. Without privacy, this is `answer` itself.
ControlServer::Handler behind_privacy_gate(const EventLoop& loop, Privacy privacy, ControlServer::Handler answer);

}  // namespace gpuyard
