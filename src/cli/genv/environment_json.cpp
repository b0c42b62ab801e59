#include "cli/genv/environment_json.h"

namespace gpuyard {
namespace {

struct ShownEnvironment {
  bool active = false;
  std::optional<EnvironmentStatus> environment;
  std::optional<std::string> url;
};

void describe(Json& json, ShownEnvironment& shown) {
  json("active", shown.active);
  json("environment", shown.environment);
  json("url", shown.url);
}

}  // namespace

std::string environment_json(const std::optional<Grant>& grant) {
  return to_json(grant ? ShownEnvironment{true, grant->environment, grant->url} : ShownEnvironment{}) + "\n";
}

}  // namespace gpuyard
