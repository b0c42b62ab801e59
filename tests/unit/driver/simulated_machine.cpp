#include "driver/simulated_machine.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <thread>

#include "base/child.h"
#include "sim/declarations.h"

namespace gpuyard {
namespace {

/// The library may go on with what it read in the last 5 ms.
void outwait_the_cache() { std::this_thread::sleep_for(6ms); }

}  // namespace

bool eventually(const std::function<bool()>& holds) {
  for (const Instant deadline = instant_now() + 30s; instant_now() < deadline; std::this_thread::sleep_for(5ms)) {
    if (holds()) return true;
  }
  return false;
}

SimulatedMachine::SimulatedMachine() : folder(testing::TempDir() + "gpuyard-machine-XXXXXX") {
  if (::mkdtemp(folder.data()) == nullptr) throw Failure{fail_errno("cannot make {}", folder)};
  simulation = prepare_simulation("2x16GiB", folder).or_throw();
}

SimulatedMachine::~SimulatedMachine() {
  while (!workloads_.empty()) kill(workloads_.back());
  std::filesystem::remove_all(folder);
}

void SimulatedMachine::set(std::string_view lines) {
  settings_ += fmt::format("{}\n", lines);
  replace_file(folder + "/settings", settings_).or_throw();
  outwait_the_cache();
}

Pid SimulatedMachine::start(std::string_view visible_devices, std::string_view flags) {
  ChildSpec spec{.program = GPUYARD_WORKLOAD,
                 .arguments = {"gpuyard-workload", "--seconds", "120"},
                 .variables = simulation.variables};
  for (const std::string_view word : split(flags, ' ')) spec.arguments.emplace_back(word);
  spec.variables.push_back(fmt::format("CUDA_VISIBLE_DEVICES={}", visible_devices));
  const Pid workload = workloads_.emplace_back(start_child(spec).or_throw());
  const UniqueFd file = sim::open_declarations(folder, O_RDONLY);
  EXPECT_TRUE(eventually([&] {
    return std::ranges::count(sim::read_declarations(file.get()), workload, &sim::Declared::pid) ==
           std::ssize(split(visible_devices, ','));
  }));
  outwait_the_cache();
  return workload;
}

void SimulatedMachine::kill(Pid workload) {
  ::kill(raw(workload), SIGKILL);
  ::waitpid(raw(workload), nullptr, 0);
  std::erase(workloads_, workload);
  outwait_the_cache();
}

const nvml::Library& SimulatedMachine::library() {
  if (!library_) {
    const std::string copy = folder + "/library.so";
    std::filesystem::copy_file(simulation.library, copy);
    ::setenv("GPUYARD_SIMULATION", folder.c_str(), 1);
    library_ = nvml::load(copy).or_throw();
    ::unsetenv("GPUYARD_SIMULATION");
  }
  return *library_;
}

const nvml::Library& SimulatedMachine::driver() {
  if (!std::exchange(started_, true)) nvml::start(library()).or_throw();
  return library();
}

nvml::Card& SimulatedMachine::card(int index) {
  return cards_.try_emplace(index, driver(), index, surroundings_).first->second;
}

void SimulatedMachine::enter_container(std::string_view driver_version) {
  set(fmt::format("container = yes\ndriver = {}", driver_version));
  surroundings_.translation = pid_translation(driver_version, true);
  surroundings_.driver_files = std::filesystem::canonical(folder + "/declarations");
}

nvml::Round SimulatedMachine::read(int index) {
  card(index).attach();
  return card(index).read();
}

nvml::Round SimulatedMachine::read_rates(int index) {
  read(index);
  std::this_thread::sleep_for(110ms);
  return read(index);
}

}  // namespace gpuyard
