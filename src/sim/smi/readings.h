#pragma once

#include <optional>
#include <string>
#include <vector>

#include "nvml_abi.h"

namespace gpuyard::sim::smi {

using Reading = std::optional<nvml::Counter>;

/// In MiB.
struct Memory {
  Reading total;
  Reading reserved;
  Reading used;
  Reading free;
};

struct Process {
  unsigned pid = 0;
  std::string type;
  std::string name;
  Reading memory;
  Reading gpu_instance;
  Reading compute_instance;
};

struct Instance {
  unsigned slot = 0;
  std::string uuid;
  Reading gpu_instance;
  Reading compute_instance;
  Memory memory;
};

struct Gpu {
  unsigned index = 0;
  std::string name;
  std::string uuid;
  std::string bus_id;
  Memory memory;
  Reading load;
  Reading memory_load;
  Reading celsius;
  Reading fan;
  Reading milliwatts;
  Reading limit_milliwatts;
  std::vector<Instance> instances;
  std::vector<Process> processes;
};

struct Readings {
  std::string driver;
  std::string cuda;
  unsigned count = 0;
  std::vector<Gpu> gpus;  // Those that answer and were asked for.
};

/// Loads and starts the simulated driver that is beside this program.
nvml::Status start_driver();

/// `ids` are indices, UUIDs or bus IDs; none means every GPU.
Readings read_machine(const std::vector<std::string>& ids);

}  // namespace gpuyard::sim::smi
