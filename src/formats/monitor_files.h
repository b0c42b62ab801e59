#pragma once

#include <vector>

#include "base/time.h"
#include "formats/address.h"

namespace gpuyard {

/// Those of `genv monitor`.
struct MonitorFlags {
  Address listen{"127.0.0.1", 8000};
  Duration interval = 10s;
  std::string config_dir;  // Absolute.
};

struct MonitorFile {
  std::string path;
  std::string text;
};

/// What Prometheus and Grafana need to show the monitor at `target`, under the names that Genv gives these files.
std::vector<MonitorFile> monitor_files(const std::string& folder, const Address& target);

}  // namespace gpuyard
