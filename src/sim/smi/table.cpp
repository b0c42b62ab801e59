#include <ctime>

#include "sim/smi/printing.h"

namespace gpuyard::sim::smi {
namespace {

constexpr std::string_view kCardHeading =
    R"(+-----------------------------------------+------------------------+----------------------+
| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |
| Fan  Temp   Perf          Pwr:Usage/Cap |           Memory-Usage | GPU-Util  Compute M. |
|                                         |                        |               MIG M. |
|=========================================+========================+======================|
)";

constexpr std::string_view kInstanceHeading =
    R"(| MIG devices:                                                                            |
+------------------+----------------------------------+-----------+-----------------------+
| GPU  GI  CI  MIG |              Shared Memory-Usage |        Vol|        Shared         |
|      ID  ID  Dev |                Shared BAR1-Usage | SM     Unc| CE ENC  DEC  OFA  JPG |
|                  |                                  |        ECC|                       |
|==================+==================================+===========+=======================|
)";

constexpr std::string_view kProcessHeading =
    R"(| Processes:                                                                              |
|  GPU   GI   CI              PID   Type   Process name                        GPU Memory |
|        ID   ID                                                               Usage      |
|=========================================================================================|
)";

std::string whole_watts(Reading milliwatts) { return milliwatts ? reading_text(*milliwatts / 1000, "W") : "N/A"; }

std::string card_rows(const Gpu& gpu) {
  const std::string memory = gpu.memory.total ? fmt::format("{:>10} / {:>9}", reading_text(gpu.memory.used, "MiB"),
                                                            reading_text(gpu.memory.total, "MiB"))
                                              : "Not Supported";
  return fmt::format("| {:>3}  {:<27}    On  | {:>18} Off | {:>20} |\n", gpu.index,
                     gpu.name.size() > 27 ? gpu.name.substr(0, 24) + "..." : gpu.name, gpu.bus_id, "N/A") +
         fmt::format("|{:>4} {:>5}    P0 {:>15} / {:>5} | {:<22} | {:>7}      Default |\n", reading_text(gpu.fan, "%"),
                     reading_text(gpu.celsius, "C"), whole_watts(gpu.milliwatts), whole_watts(gpu.limit_milliwatts),
                     memory, reading_text(gpu.load, "%")) +
         fmt::format("|{:41}|{:24}| {:>20} |\n", "", "", gpu.instances.empty() ? "N/A" : "Enabled") +
         fmt::format("+{0:-<41}+{0:-<24}+{0:-<22}+\n", "");
}

std::string instance_rows(const Gpu& gpu, const Instance& instance) {
  return fmt::format("|{:>3} {:>4} {:>3} {:>3}  | {:>18} / {:>8}    | N/A   N/A |{:23}|\n", gpu.index,
                     reading_text(instance.gpu_instance), reading_text(instance.compute_instance), instance.slot,
                     reading_text(instance.memory.used, "MiB"), reading_text(instance.memory.total, "MiB"), "") +
         fmt::format("|{0:18}|{0:34}|{0:11}|{0:23}|\n+{0:-<18}+{0:-<34}+{0:-<11}+{0:-<23}+\n", "");
}

std::string process_row(const Gpu& gpu, const Process& process) {
  const std::string& name = process.name;
  return fmt::format("| {:>4} {:>5} {:>4} {:>15} {:>6}   {:<35} {:>10} |\n", gpu.index,
                     reading_text(process.gpu_instance), reading_text(process.compute_instance), process.pid,
                     process.type, name.size() > 35 ? "..." + name.substr(name.size() - 32) : name,
                     reading_text(process.memory, "MiB"));
}

}  // namespace

std::string table_text(const Readings& readings) {
  std::string cards;
  std::string instances;
  std::string processes;
  for (const Gpu& gpu : readings.gpus) {
    cards += card_rows(gpu);
    for (const Instance& instance : gpu.instances) instances += instance_rows(gpu, instance);
    for (const Process& process : gpu.processes) processes += process_row(gpu, process);
  }
  if (processes.empty()) processes = fmt::format("|  {:<87}|\n", "No running processes found");
  const std::string border = fmt::format("+{:-<89}+\n", "");
  std::string text = fmt::format("{0}\n{1}| NVIDIA-SMI {2:<22} Driver Version: {2:<14} CUDA Version: {3:<8} |\n{4}{5}",
                                 clock_text(), border, readings.driver, readings.cuda, kCardHeading, cards);
  if (!instances.empty()) text += fmt::format("\n{}{}{}", border, kInstanceHeading, instances);
  return text + fmt::format("\n{0}{1}{2}{0}", border, kProcessHeading, processes);
}

std::string list_text(const Readings& readings) {
  std::string text;
  for (const Gpu& gpu : readings.gpus) {
    text += fmt::format("GPU {}: {} (UUID: {})\n", gpu.index, gpu.name, gpu.uuid);
    for (const Instance& instance : gpu.instances) {
      const std::string profile = fmt::format("1g.{}gb", (instance.memory.total.value_or(0) + 512) / 1024);
      text += fmt::format("  MIG {:<11} Device {:>2}: (UUID: {})\n", profile, instance.slot, instance.uuid);
    }
  }
  return text;
}

std::string clock_text(const char* pattern) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, ::localtime_r(&now, &local))};
}

}  // namespace gpuyard::sim::smi
