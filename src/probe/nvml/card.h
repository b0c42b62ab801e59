#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/gpu.h"
#include "probe/nvml/answers.h"
#include "probe/nvml/card_names.h"
#include "probe/nvml/gpm.h"
#include "probe/nvml/hardware.h"
#include "probe/nvml/library.h"
#include "probe/nvml/nvlink.h"
#include "probe/nvml/pid_check.h"

namespace gpuyard::nvml {

struct Round {
  std::vector<Gpu> gpus;  // The card, then its MIG instances.
  bool erring = false;    // It works, but a call for memory, load or processes failed for no known reason.
};

struct Xid {
  std::string card_uuid;
  std::optional<int> gpu_instance;
  int code = 0;
};

/// What the readers of all cards have in common.
struct Surroundings {
  Duration interval;
  PidTranslation translation;
  std::string driver_files = "/dev/nvidia";  // See PidCheck.
  /// Where the kernel module lists MIG instances, whether or not their device files exist.
  std::string capabilities = "/proc/driver/nvidia/capabilities";
  CardNames names;
};

/// Reads one card and its MIG instances, on one thread. Any call can block for minutes.
class Card {
 public:
  Card(const Library& library, int index, Surroundings& surroundings);
  Card(const Card&) = delete;
  Card& operator=(const Card&) = delete;
  ~Card();

  /// Call before each round. Gives the card's identity if it was not attached, or had failed, and now is attached.
  std::optional<GpuIdentity> attach();

  /// Those since the last call. Does not wait.
  std::vector<Xid> take_xids();

  Round read();

 private:
  Status identify();
  void subscribe_to_xids();
  void read_processes(Device device, Answers& answers, GpuReading& reading);
  GpuReading read_card(Answers& answers);
  /// Returns how many of them cannot be read.
  int read_instances(Answers& answers, std::vector<Gpu>& gpus);
  std::optional<GpuIdentity> identify_instance(Device instance, int slot, Answers& answers) const;
  std::optional<Status> judge(const Answers& answers);

  const Library& library_;
  Surroundings& surroundings_;
  PidCheck pid_check_;
  GpuIdentity identity_;
  Device device_ = nullptr;
  std::optional<Status> failure_ = Status::kUninitialized;  // Why it is not attached.
  bool is_numa_node_ = false;
  int rounds_of_errors_ = 0;
  EventSet events_ = nullptr;
  std::optional<NvlinkMeter> nvlink_;
  std::optional<HardwareMeter> hardware_;
  std::optional<GpmMeter> gpm_;
  std::map<int, GpmMeter> instance_gpm_;  // By GPU instance.
};

}  // namespace gpuyard::nvml
