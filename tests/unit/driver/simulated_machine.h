#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "driver/simulation.h"
#include "probe/nvml/card.h"

namespace gpuyard {

/// Tries until it holds, for far longer than any machine should need.
bool eventually(const std::function<bool()>& holds);

/// Two simulated GPUs of 16 GiB, in a folder of their own, and the workloads on them.
class SimulatedMachine : public testing::Test {
 protected:
  SimulatedMachine();
  ~SimulatedMachine() override;

  /// Adds lines to the settings, and returns once the library would see them.
  void set(std::string_view lines);

  /// Makes both the driver and the cards' readers act as in a container. Call it first.
  void enter_container(std::string_view driver_version);

  /// Starts gpuyard-workload, and returns once it has declared its use.
  Pid start(std::string_view visible_devices, std::string_view flags);
  void kill(Pid workload);

  /// A copy of the library of its own, loaded into this process at the first call.
  const nvml::Library& library();
  /// The same, started.
  const nvml::Library& driver();

  /// One round of a card, which is kept from call to call.
  nvml::Round read(int index);
  nvml::Card& card(int index);
  GpuReading reading(int index) { return read(index).gpus.at(0).reading.value(); }
  /// A round late enough after another to have rates.
  nvml::Round read_rates(int index);

  std::string folder;
  Simulation simulation;

 private:
  std::string settings_;
  std::vector<Pid> workloads_;
  std::optional<nvml::Library> library_;
  bool started_ = false;
  nvml::Surroundings surroundings_{.interval = 1s};
  std::map<int, nvml::Card> cards_;
};

}  // namespace gpuyard
