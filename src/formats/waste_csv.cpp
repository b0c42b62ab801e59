#include "formats/waste_csv.h"

#include "formats/csv.h"

namespace gpuyard {

std::string waste_csv(const WasteReport& report) {
  CsvWriter csv;
  csv.text(name_of(report.by));
  for (const std::string_view heading : {"jobs", "allocated_gpu_hours", "used_gpu_hours", "idle_gpu_hours",
                                         "unmeasured_gpu_hours", "energy_joules", "simulated", "since", "until"}) {
    csv.text(heading);
  }
  csv.end_row();
  for (const auto& [name, figures] : report.groups) {
    csv.text(name.value_or(""));
    csv.number(static_cast<double>(figures.jobs), 0);
    for (const double hours : {figures.allocated, figures.used, figures.idle, figures.unmeasured}) csv.number(hours, 6);
    csv.number(figures.energy_joules, 0);
    csv.text(figures.simulated ? "true" : "false");
    csv.text(rfc3339(report.since));
    csv.text(rfc3339(report.until));
    csv.end_row();
  }
  return csv.take();
}

}  // namespace gpuyard
