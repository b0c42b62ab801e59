#pragma once

#include "driver/gpu_watch.h"
#include "node/host/notifier.h"
#include "node/host/socket_claims.h"
#include "node/host/system_stack_sampler.h"
#include "node/wall/system_wall.h"
#include "probe/signals.h"

namespace gpuyard {

/// The real machine.
class SystemHost : public Host {
 public:
  struct Setup {
    std::string name;
    GpuWatch::Options driver;
    std::vector<std::string> notify;
    SocketClaims::Setup claims;
    SystemWall::Setup wall;
    std::optional<std::pair<Uid, Gid>> unprivileged;  // Who reads jobs' stacks, if this is root.
  };

  SystemHost(const EventLoop& loop, Setup setup);

  /// Call once a second, for the `notify` commands and the samplers that are running.
  void tend_children();
  void set_notify_command(std::vector<std::string> command) { notifier_.set_command(std::move(command)); }

  [[nodiscard]] WallTime date() const override { return wall_now(); }
  bool when_ended(ProcessId process, EventLoop::Task task) override;
  Result<bool> signal(ProcessId process, int number) override { return signal_process(process, number); }
  bool write_to_terminal(std::uint32_t device, Uid user, std::string_view line) override;
  void notify(const Incident& incident) override { notifier_.notify(incident, now()); }
  [[nodiscard]] const DriverView& driver() const override { return gpus_.view(); }
  void read_driver() override { gpus_.update(now()); }
  void rest_driver() override { gpus_.rest(); }
  void when_driver_speaks(EventLoop::Task task) override;
  CardClaims& claims() override { return claims_; }
  DeviceWall& wall() override { return wall_; }
  std::unique_ptr<StackSampler> sample_stacks(StackSampler::Setup setup) override {
    return std::make_unique<SystemStackSampler>(*processes(), samplers_, setup);
  }

 private:
  SystemWall wall_;
  GpuWatch gpus_;
  SocketClaims claims_;
  Notifier notifier_;
  std::shared_ptr<SamplerChildren> samplers_;
  std::size_t watched_ = 0;
};

}  // namespace gpuyard
