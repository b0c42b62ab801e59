#include "probe/containers.h"

#include "base/file.h"
#include "base/text.h"

namespace gpuyard {

std::string container_id(std::string_view path) {
  constexpr std::size_t kIdLength = 64;
  std::string_view name = path.substr(path.rfind('/') + 1);
  // podman's monitor and a pod's parent carry an id too, but are outside the container.
  if (name.find("conmon") != std::string_view::npos || name.find("_pod_") != std::string_view::npos) return "";
  if (name.ends_with(".scope")) name.remove_suffix(std::size(".scope") - 1);
  name.remove_prefix(name.find_last_of("-:") + 1);
  const bool is_id = name.size() == kIdLength && name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  return is_id ? std::string{name} : "";
}

std::string container_in(std::string_view cgroups, std::string_view own) {
  for (const std::string_view line : split(cgroups, '\n')) {
    // The outermost counts, since a container can make cgroups of any name beneath its own.
    for (const std::string_view name : split(line, '/')) {
      const std::string_view path{line.begin(), name.end()};
      const std::string id = container_id(path);
      if (!id.empty() && own.find(id) == std::string_view::npos) return std::string{path};
    }
  }
  return "";
}

std::string container_in(std::string_view cgroups) {
  static const std::string kOwn = read_file("/proc/self/cgroup").value_or("");
  return container_in(cgroups, kOwn);
}

}  // namespace gpuyard
