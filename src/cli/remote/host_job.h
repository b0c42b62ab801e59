#pragma once

#include "api/messages.h"
#include "formats/host_list.h"

namespace gpuyard {

struct HostJob {
  PoolHost host;
  JobReport job;
};

inline void describe(Json& json, HostJob& one) {
  std::string name = one.host.name();
  json("host", name);
  describe(json, one.job);
}

}  // namespace gpuyard
