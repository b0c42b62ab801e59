#pragma once

#include "model/report.h"

namespace gpuyard {

/// The kinds, the user's lines, the ranks by where they are, and the commonest stacks.
std::string profile_text(const Profile& profile, const JobReport& job);

}  // namespace gpuyard
