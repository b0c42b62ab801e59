#pragma once

#include "cli/launch/link.h"
#include "cli/launch/order.h"

namespace gpuyard {

/// Ours, if stdin and stdout are a terminal and we are in its foreground.
std::optional<TerminalKind> own_terminal();

/// From now on, keeps the signals that a job is to get for `attend`.
UniqueFd catch_signals_for_job();

/// Joins our streams and signals to a job that has started. Returns its wait status, or nothing if the link broke.
std::optional<int> attend(Link& link, const UniqueFd& signals, bool on_terminal);

}  // namespace gpuyard
