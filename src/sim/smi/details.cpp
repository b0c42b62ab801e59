#include <algorithm>

#include "sim/smi/printing.h"

namespace gpuyard::sim::smi {
namespace {

/// Writes nested values as indented text or as XML. A section without a title is one that only XML has.
class Writer {
 public:
  explicit Writer(bool as_xml) : as_xml_(as_xml) {}

  void value(std::string_view tag, std::string_view title, std::string_view shown) {
    if (!as_xml_) {
      text += fmt::format("{:<41} : {}\n", indent() + std::string{title}, shown);
      return;
    }
    text += fmt::format("{}<{}>", indent(), tag);
    for (const char letter : shown) {
      const bool is_markup = letter == '<' || letter == '>' || letter == '&';
      text += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
    }
    text += fmt::format("</{}>\n", tag);
  }

  void section(std::string_view tag, std::string_view title, const auto& fill) {
    if (!as_xml_ && title.empty()) return fill();
    text += indent() + (as_xml_ ? fmt::format("<{}>\n", tag) : fmt::format("{}\n", title));
    indented(true, fill);
    if (as_xml_) text += fmt::format("{}</{}>\n", indent(), tag.substr(0, tag.find(' ')));
  }

  void indented(bool deeper, const auto& fill) {
    depth_ += deeper ? 1 : 0;
    fill();
    depth_ -= deeper ? 1 : 0;
  }

  [[nodiscard]] bool as_xml() const { return as_xml_; }

  std::string text;

 private:
  [[nodiscard]] std::string indent() const {
    return as_xml_ ? std::string(depth_, '\t') : std::string(4 * depth_, ' ');
  }

  bool as_xml_;
  std::size_t depth_ = 0;
};

void write_memory(Writer& out, const Memory& memory) {
  out.section("fb_memory_usage", "FB Memory Usage", [&] {
    out.value("total", "Total", reading_text(memory.total, " MiB"));
    out.value("reserved", "Reserved", reading_text(memory.reserved, " MiB"));
    out.value("used", "Used", reading_text(memory.used, " MiB"));
    out.value("free", "Free", reading_text(memory.free, " MiB"));
  });
}

void write_identity(Writer& out, const Gpu& gpu) {
  out.value("product_name", "Product Name", gpu.name);
  out.section("mig_mode", "MIG Mode",
              [&] { out.value("current_mig", "Current", gpu.instances.empty() ? "N/A" : "Enabled"); });
  out.section("mig_devices", "", [&] {
    for (const Instance& instance : gpu.instances) {
      out.section("mig_device", "MIG Device", [&] {
        out.value("index", "Index", reading_text(instance.slot));
        out.value("gpu_instance_id", "GPU Instance ID", reading_text(instance.gpu_instance));
        out.value("compute_instance_id", "Compute Instance ID", reading_text(instance.compute_instance));
        write_memory(out, instance.memory);
      });
    }
  });
  out.value("uuid", "GPU UUID", gpu.uuid);
  out.value("fan_speed", "Fan Speed", reading_text(gpu.fan, " %"));
}

void write_processes(Writer& out, const Gpu& gpu) {
  if (gpu.processes.empty() && !out.as_xml()) return out.value("processes", "Processes", "None");
  out.section("processes", "Processes", [&] {
    for (const Process& process : gpu.processes) {
      out.section("process_info", "", [&] {
        out.value("gpu_instance_id", "GPU instance ID", reading_text(process.gpu_instance));
        out.value("compute_instance_id", "Compute instance ID", reading_text(process.compute_instance));
        out.value("pid", "Process ID", reading_text(process.pid));
        out.indented(!out.as_xml(), [&] {
          out.value("type", "Type", process.type);
          out.value("process_name", "Name", process.name);
          out.value("used_memory", "Used GPU Memory", reading_text(process.memory, " MiB"));
        });
      });
    }
  });
}

void write_gpu(Writer& out, const Gpu& gpu, const std::vector<std::string>& sections) {
  const auto wants = [&](std::string_view name) { return sections.empty() || std::ranges::count(sections, name) > 0; };
  if (sections.empty()) write_identity(out, gpu);
  if (wants("MEMORY")) write_memory(out, gpu.memory);
  if (wants("UTILIZATION")) {
    out.section("utilization", "Utilization", [&] {
      out.value("gpu_util", "GPU", reading_text(gpu.load, " %"));
      out.value("memory_util", "Memory", reading_text(gpu.memory_load, " %"));
    });
  }
  if (wants("TEMPERATURE"))
    out.section("temperature", "Temperature",
                [&] { out.value("gpu_temp", "GPU Current Temp", reading_text(gpu.celsius, " C")); });
  if (wants("POWER")) {
    out.section("gpu_power_readings", "GPU Power Readings", [&] {
      out.value("instant_power_draw", "Instantaneous Power Draw", watts_text(gpu.milliwatts, " W"));
      out.value("current_power_limit", "Current Power Limit", watts_text(gpu.limit_milliwatts, " W"));
    });
  }
  if (wants("PIDS")) write_processes(out, gpu);
}

}  // namespace

std::string details_text(const Readings& readings, const std::vector<std::string>& sections, bool as_xml) {
  Writer out{as_xml};
  out.text = as_xml ? "<?xml version=\"1.0\" ?>\n" : "\n==============NVSMI LOG==============\n\n";
  out.section("nvidia_smi_log", "", [&] {
    out.value("timestamp", "Timestamp", clock_text());
    out.value("driver_version", "Driver Version", readings.driver);
    out.value("cuda_version", "CUDA Version", readings.cuda);
    out.value("attached_gpus", "Attached GPUs", reading_text(readings.count));
    for (const Gpu& gpu : readings.gpus) {
      out.section(fmt::format("gpu id=\"{}\"", gpu.bus_id), "GPU " + gpu.bus_id,
                  [&] { write_gpu(out, gpu, sections); });
      out.text += "\n";
    }
  });
  return out.text;
}

}  // namespace gpuyard::sim::smi
