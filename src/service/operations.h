#pragma once

#include "service/privacy_gate.h"

namespace gpuyard {

/// What the daemon must know of an operation of the socket before it runs its handler.
struct Operation {
  std::string_view name;
  /// The web process may not ask for it, and it waits until the caller's name and groups are known.
  bool changes_state;
  /// A user has one such request's work before the history at a time. The others are answered while its disk hangs.
  bool needs_history;
  /// How it is answered for someone who may see only their own jobs. Null if anybody may ask, even without a name.
  void (*privacy)(const GatedCall&);
};

/// Null if there is none of that name.
const Operation* find_operation(std::string_view name);

}  // namespace gpuyard
