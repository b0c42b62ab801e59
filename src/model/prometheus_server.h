#pragma once

#include <optional>
#include <string>

namespace gpuyard {

/// Where a Prometheus or VictoriaMetrics is, and what lets us in. The files are read for each query, so that a secret
/// can be replaced without a restart.
struct PrometheusServer {
  std::string url;  // What comes before /api/v1, without a final slash.
  std::optional<std::string> ca_file;
  std::optional<std::string> token_file;
  std::optional<std::string> basic_auth_file;
};

}  // namespace gpuyard
