#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "sim/smi/printing.h"

namespace gpuyard::sim::smi {
namespace {

struct Cell {
  std::string_view name;
  std::string value;
  std::string_view unit;
  std::string_view alias;
};

std::string timestamp() {
  return fmt::format("{}.{:03}", clock_text("%Y/%m/%d %H:%M:%S"), wall_now().time_since_epoch() / 1ms % 1000);
}

std::vector<Cell> gpu_cells(const Readings& readings, const Gpu& gpu) {
  return {{"timestamp", timestamp()},
          {"driver_version", readings.driver},
          {"count", reading_text(readings.count)},
          {"index", reading_text(gpu.index)},
          {"name", gpu.name, "", "gpu_name"},
          {"serial", "N/A", "", "gpu_serial"},
          {"uuid", gpu.uuid, "", "gpu_uuid"},
          {"pci.bus_id", gpu.bus_id, "", "gpu_bus_id"},
          {"fan.speed", reading_text(gpu.fan), "%"},
          {"memory.total", reading_text(gpu.memory.total), "MiB"},
          {"memory.reserved", reading_text(gpu.memory.reserved), "MiB"},
          {"memory.used", reading_text(gpu.memory.used), "MiB"},
          {"memory.free", reading_text(gpu.memory.free), "MiB"},
          {"utilization.gpu", reading_text(gpu.load), "%"},
          {"utilization.memory", reading_text(gpu.memory_load), "%"},
          {"temperature.gpu", reading_text(gpu.celsius)},
          {"power.draw", watts_text(gpu.milliwatts), "W"},
          {"power.limit", watts_text(gpu.limit_milliwatts), "W"},
          {"mig.mode.current", gpu.instances.empty() ? "N/A" : "Enabled"}};
}

std::vector<Cell> process_cells(const Gpu& gpu, const Process& process) {
  return {{"timestamp", timestamp()},
          {"gpu_name", gpu.name},
          {"gpu_bus_id", gpu.bus_id},
          {"gpu_serial", "N/A"},
          {"gpu_uuid", gpu.uuid},
          {"pid", reading_text(process.pid)},
          {"process_name", process.name, "", "name"},
          {"used_gpu_memory", reading_text(process.memory), "MiB", "used_memory"}};
}

}  // namespace

Result<std::string> csv_text(const Readings& readings, const CsvQuery& query) {
  const std::vector<Cell> known = query.of_processes ? process_cells({}, {}) : gpu_cells(readings, {});
  std::vector<std::size_t> columns;
  std::vector<std::string> headings;
  for (const std::string& field : query.fields) {
    const auto cell =
        std::ranges::find_if(known, [&](const Cell& one) { return one.name == field || one.alias == field; });
    if (cell == known.end())
      return fail(Fault::kInvalid, "Field \"{}\" is not a valid field to query.", printable(field));
    columns.push_back(static_cast<std::size_t>(cell - known.begin()));
    headings.push_back(cell->unit.empty() ? std::string{cell->name} : fmt::format("{} [{}]", cell->name, cell->unit));
  }
  std::string text = query.with_header ? join(headings, ", ") + "\n" : "";
  const auto add_row = [&](const std::vector<Cell>& cells) {
    std::vector<std::string> row;
    for (const std::size_t column : columns) {
      const Cell& cell = cells[column];
      row.push_back(query.with_units && !cell.unit.empty() ? fmt::format("{} {}", cell.value, cell.unit) : cell.value);
      if (cell.value == "N/A") row.back() = "[N/A]";
    }
    text += join(row, ", ") + "\n";
  };
  for (const Gpu& gpu : readings.gpus) {
    if (!query.of_processes) add_row(gpu_cells(readings, gpu));
    for (const Process& process : gpu.processes) {
      if (query.of_processes && process.type != "G") add_row(process_cells(gpu, process));
    }
  }
  return text;
}

}  // namespace gpuyard::sim::smi
