#pragma once

#include <span>

#include "api/enforcement_messages.h"

namespace gpuyard {

/// Genv's lines about what is wrong.
std::string genv_breach_lines(std::span<const Breach> breaches);
/// Genv's lines about what is done.
std::string genv_action_lines(std::span<const Breach> breaches);
/// What the daemon makes of the machine by its `[enforce]`.
std::string own_rules_text(const Enforced& enforced);
std::string incident_table(std::span<const Incident> incidents);

}  // namespace gpuyard
