#include "share/rules.h"

#include "base/text.h"

namespace gpuyard {

std::vector<Breach> find_breaches(const Sharing& sharing, const Rulebook& rules) {
  Inspection inspection{sharing, rules};
  check_processes(inspection);
  check_bookings(inspection);
  return std::move(inspection.breaches);
}

std::string consequence_text(const Breach& breach) {
  if (!breach.stops) return "";
  std::vector<std::string> parts;
  if (!breach.to_stop.empty()) parts.push_back(processes_text(breach.to_stop) + " will be stopped");
  for (const HeldGpu& held : breach.to_take_back)
    parts.push_back(fmt::format("job {} will lose GPU {}", held.job_id, held.gpu));
  return join(parts, " and ");
}

}  // namespace gpuyard
