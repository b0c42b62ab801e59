#pragma once

#include <memory>

#include "cli/launch/attempt.h"
#include "cli/remote/pool.h"

namespace gpuyard {

/// Books on the best host that will have it, or with `wait` on the first that frees up, and starts nothing yet.
/// Throws Failure with every host's reason if none does.
std::unique_ptr<Attempt> book_in_pool(const Pool& pool, const Order& order);

/// Has the best host that could ever serve it carry out an order that waits for no GPU, or else `only` that host. The
/// attempt has started. Throws Failure if no host takes it, or if one is lost that may have.
std::unique_ptr<Attempt> hand_to_pool(const Pool& pool, const Order& order, const std::optional<PoolHost>& only);

/// A host's own words over several lines, safe on a terminal.
std::string printable_lines(std::string_view text);

}  // namespace gpuyard
