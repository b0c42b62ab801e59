#pragma once

#include "model/profile.h"

namespace gpuyard {

/// The file format of speedscope.app, with a profile for each rank's main thread and one for its workers.
std::string speedscope_json(const Profile& profile, const std::string& name);

}  // namespace gpuyard
