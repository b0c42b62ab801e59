#pragma once

#include <csignal>
#include <random>

#include "node/fake_engine.h"
#include "node/fake_processes.h"
#include "node/host.h"

namespace gpuyard {

/// What the daemons of one machine share: its clock, processes, GPUs, claims and terminals.
struct FakeMachine {
  static constexpr Bytes kGpuSize = 16_GiB;

  struct Use {
    Bytes memory;
    double load = 0;
  };

  struct Claim {
    std::string socket;  // Of the daemon that has it.
    Uid user{};
  };

  explicit FakeMachine(int count) : gpus(static_cast<std::size_t>(count)) {}

  static std::string uuid_of(int index) { return fmt::format("GPU-fake-{}", index); }
  static int minor_of(int index) { return index ^ 1; }  // As on many machines, it is not the index.
  [[nodiscard]] WallTime date() const { return WallTime{std::chrono::days{20'000} + clock.time_since_epoch()}; }

  /// Runs one task: of a loop if there is one, or any that `chance` picks. False if there is none.
  bool step(std::mt19937* chance = nullptr) {
    std::vector<FakeEngine::Queue*> queues;
    for (FakeEngine* engine : engines) std::ranges::copy(engine->runnable(), std::back_inserter(queues));
    if (queues.empty()) return false;
    FakeEngine::Queue& queue = *queues[chance == nullptr ? 0 : (*chance)() % queues.size()];
    const EventLoop::Task task = std::move(queue.front());
    queue.pop_front();
    task();
    return true;
  }

  /// Runs all that is due, on the way too.
  void advance(Duration time, std::mt19937* chance = nullptr) {
    for (const Instant end = clock + time;;) {
      while (step(chance)) {
      }
      if (clock == end) return;
      Instant next = end;
      for (const FakeEngine* engine : engines) next = std::min(next, engine->next_timer());
      clock = next;
    }
  }

  Instant clock{1h};
  std::shared_ptr<FakeProcesses> processes = std::make_shared<FakeProcesses>(clock);
  std::vector<std::map<Pid, Use>> gpus;
  // These two go by index. A daemon hears only of the Xids that are added while it has the driver open.
  std::map<int, HardwareReading> hardware;
  std::map<int, std::vector<int>> xids;
  std::string boot = "boot";
  bool driver_hangs = false;
  bool first_card_is_slow = false;      // The driver is starting, and only the others have answered.
  std::map<std::string, Claim> claims;  // By UUID. They outlast their daemon, as with its keeper.
  /// Runs just before a daemon takes a claim, when another can still get in between.
  std::function<void(const std::string& uuid)> before_claiming;
  std::map<Uid, std::vector<std::string>> terminals;  // Each user has one, whose device number is their uid.
  std::vector<std::pair<Pid, int>> signals;
  std::vector<FakeEngine*> engines;
  // The wall outlasts its daemon, as under systemd.
  WallPlan wall;
  Instant wall_holds_until;
  DeviceWall::Facts wall_facts{.cgroup = "/sys/fs/cgroup", .device_files = "/dev/nvidia", .knows_processes = true};
  std::map<std::string, std::uint32_t> cgroups;
  std::map<int, bool> displays;            // By index. Of the other cards the driver does not tell.
  std::map<Uid, StackOrder> stack_orders;  // Of the samplers that exist, by their job's owner.
};

/// Finds every job that it samples in `train`, at train.py:88, waiting for its loader.
class FakeStackSampler : public StackSampler {
 public:
  FakeStackSampler(FakeMachine& machine, Uid owner) : machine_(machine), owner_(owner) {}
  FakeStackSampler(const FakeStackSampler&) = delete;
  FakeStackSampler& operator=(const FakeStackSampler&) = delete;
  ~FakeStackSampler() override { machine_.stack_orders.erase(owner_); }

  void follow(const StackOrder& order) override { machine_.stack_orders[owner_] = order; }
  std::vector<StackReport> take_reports() override {
    if (!machine_.stack_orders[owner_].sampling) return {};
    ProfileBuilder stacks;
    stacks.begin_slice({}, {});
    stacks.add({{"/home/train.py", "train", 88}}, Activity::kLoaderWait, {.gpu = 0}, 1);
    return {{stacks.take()}};
  }

 private:
  FakeMachine& machine_;
  Uid owner_;
};

class FakeWall : public DeviceWall {
 public:
  explicit FakeWall(FakeMachine& machine) : machine_(machine) {}

  [[nodiscard]] const Facts& facts() const override { return machine_.wall_facts; }
  Result<> hold(const WallPlan& plan, Duration time) override {
    machine_.wall = plan;
    machine_.wall_holds_until = machine_.clock + time;
    return {};
  }
  [[nodiscard]] std::vector<std::uint32_t> cgroup_ids(const std::string& path) const override {
    std::vector<std::uint32_t> ids;
    for (const auto& [name, id] : machine_.cgroups) {
      if (name.starts_with(path)) ids.push_back(id);
    }
    return ids;
  }

 private:
  FakeMachine& machine_;
};

/// One daemon's view of a FakeMachine.
class FakeHost : public Host, private CardClaims {
 public:
  FakeHost(FakeMachine& machine, const std::shared_ptr<FakeEngine>& engine, Uid user, std::string socket)
      : Host(EventLoop{engine}, {.name = "g1", .boot = machine.boot, .uid = user, .pid = Pid{2}, .cores = 8},
             machine.processes),
        machine_(machine),
        engine_(engine),
        socket_(std::move(socket)) {}

  [[nodiscard]] WallTime date() const override { return machine_.date(); }

  bool when_ended(ProcessId process, EventLoop::Task task) override {
    if (!processes()->is_alive(process)) return false;
    machine_.processes->when_ended(process.pid, [engine = engine_, task = std::move(task)] {
      if (const auto living = engine.lock()) living->post(task);
    });
    return true;
  }

  Result<bool> signal(ProcessId process, int number) override {
    FakeProcesses& table = *machine_.processes;
    if (!table.is_alive(process)) return false;
    machine_.signals.emplace_back(process.pid, number);
    if (number == SIGKILL || !table[process.pid].ignores_sigterm) table.exit(process.pid);
    return true;
  }

  bool write_to_terminal(std::uint32_t device, Uid user, std::string_view line) override {
    if (device == raw(user)) machine_.terminals[user].emplace_back(line);
    return device == raw(user);
  }

  void notify(const Incident& incident) override { incidents.push_back(incident); }
  [[nodiscard]] const DriverView& driver() const override { return driver_; }

  /// As the real one's, its readings are up to a second old.
  void read_driver() override {
    if (driver_.settled && read_at_.time_since_epoch() / 1s == now().time_since_epoch() / 1s) return;
    read_at_ = now();
    if (!driver_.settled) xids_before_ = machine_.xids;
    driver_ = {.settled = true};
    for (const auto& uses : machine_.gpus) {
      const auto index = static_cast<int>(driver_.gpus.size());
      Gpu gpu{.identity = {.uuid = FakeMachine::uuid_of(index),
                           .name = "Fake",
                           .index = index,
                           .minor = FakeMachine::minor_of(index)},
              .reading = reading_of(uses)};
      gpu.reading->hardware = machine_.hardware[index];
      if (machine_.displays.contains(index)) gpu.reading->has_display = machine_.displays[index];
      for (const int code : std::span{machine_.xids[index]}.subspan(xids_before_[index].size())) ++gpu.xid_counts[code];
      if (machine_.driver_hangs)
        gpu = {.identity = gpu.identity, .health = GpuHealth::kHung, .problem = "it has stopped answering"};
      driver_.gpus.push_back(std::move(gpu));
    }
    if (!machine_.first_card_is_slow) return;
    driver_.gpus.erase(driver_.gpus.begin());
    driver_.settled = false;
  }

  void rest_driver() override { driver_ = {}; }
  void when_driver_speaks(EventLoop::Task task) override { loop().after(1s, std::move(task)); }
  CardClaims& claims() override { return *this; }
  DeviceWall& wall() override { return wall_; }
  std::unique_ptr<StackSampler> sample_stacks(StackSampler::Setup setup) override {
    return std::make_unique<FakeStackSampler>(machine_, setup.owner);
  }

  std::vector<Incident> incidents;

 private:
  [[nodiscard]] GpuReading reading_of(const std::map<Pid, FakeMachine::Use>& uses) const {
    GpuReading reading{.taken = now(),
                       .utilization_percent = 0,
                       .memory_used = Bytes{},
                       .memory_usable = FakeMachine::kGpuSize,
                       .processes = std::vector<GpuProcess>{}};
    for (const auto& [pid, use] : uses) {
      if (!processes()->exists(pid)) continue;
      reading.processes->push_back({pid, true, use.memory, use.load});
      *reading.memory_used += use.memory;
      *reading.utilization_percent += use.load;
    }
    return reading;
  }

  std::map<std::string, std::optional<Uid>> look() override {
    std::map<std::string, std::optional<Uid>> others;
    for (const auto& [uuid, claim] : machine_.claims) {
      if (claim.socket != socket_) others[uuid] = claim.user;
    }
    return others;
  }

  bool take(const std::string& uuid) override {
    if (machine_.before_claiming) machine_.before_claiming(uuid);
    return machine_.claims.try_emplace(uuid, FakeMachine::Claim{socket_, facts().uid}).first->second.socket == socket_;
  }

  void keep_only(std::vector<OwnClaim> own) override {
    std::erase_if(machine_.claims, [&](const auto& entry) { return entry.second.socket == socket_; });
    for (const OwnClaim& claim : own) machine_.claims.try_emplace(claim.uuid, FakeMachine::Claim{socket_, facts().uid});
  }

  FakeMachine& machine_;
  FakeWall wall_{machine_};
  std::weak_ptr<FakeEngine> engine_;
  std::string socket_;
  DriverView driver_;
  std::map<int, std::vector<int>> xids_before_;
  Instant read_at_;
};

}  // namespace gpuyard
