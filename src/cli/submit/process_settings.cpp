#include "cli/submit/process_settings.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace gpuyard {

ProcessSettings ProcessSettings::own() {
  ProcessSettings settings{.umask = ::umask(0), .niceness = ::getpriority(PRIO_PROCESS, 0)};
  ::umask(settings.umask);
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) settings.cores.push_back(core);
  }
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource) {
    rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
    ::getrlimit(static_cast<__rlimit_resource>(resource), &limit);
    settings.limits.push_back(static_cast<std::int64_t>(limit.rlim_cur));
  }
  return settings;
}

void ProcessSettings::adopt() const {
  ::umask(umask);
  ::setpriority(PRIO_PROCESS, 0, niceness);
  cpu_set_t allowed{};
  for (const int core : cores) CPU_SET(core, &allowed);
  ::sched_setaffinity(0, sizeof allowed, &allowed);
  for (std::size_t number = 0; number < limits.size(); ++number) {
    const auto resource = static_cast<__rlimit_resource>(number);
    rlimit limit{};
    if (::getrlimit(resource, &limit) != 0) continue;
    limit.rlim_cur = std::min(static_cast<rlim_t>(limits[number]), limit.rlim_max);
    ::setrlimit(resource, &limit);
  }
}

// These names are stored.
void describe(Json& json, ProcessSettings& settings) {
  json("umask", settings.umask);
  json("niceness", settings.niceness);
  json("cores", settings.cores);
  json("limits", settings.limits);
}

}  // namespace gpuyard
