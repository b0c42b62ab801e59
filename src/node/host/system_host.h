#pragma once

#include "driver/gpu_watch.h"
#include "node/host/notifier.h"
#include "node/host/socket_claims.h"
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
  };

  SystemHost(const EventLoop& loop, Setup setup);

  /// Call once a second, for the `notify` commands that are running.
  void tend_children() { notifier_.tend(now()); }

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

 private:
  GpuWatch gpus_;
  SocketClaims claims_;
  Notifier notifier_;
  std::size_t watched_ = 0;
};

}  // namespace gpuyard
