#include "node/host/system_host.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/child.h"
#include "base/system.h"
#include "node/host/terminals.h"
#include "probe/allowance.h"

namespace gpuyard {

SystemHost::SystemHost(const EventLoop& loop, Setup setup)
    : Host(loop, {std::move(setup.name), boot_id(), own_uid(), Pid{::getpid()}, machine_cores()}, system_processes()),
      wall_(std::move(setup.wall)),
      gpus_(std::move(setup.driver)),
      claims_(gpus_.view(), std::move(setup.claims)),
      notifier_(std::move(setup.notify)),
      samplers_(std::make_shared<SamplerChildren>(SamplerChildren{setup.unprivileged})) {}

void SystemHost::tend_children() {
  notifier_.tend(now());
  std::erase_if(samplers_->ending, reap_if_ended);
}

/// Linux has such descriptors from 5.3 on.
bool SystemHost::when_ended(ProcessId process, EventLoop::Task task) {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  if (watched_ >= descriptors.rlim_cur / 4) return false;
  const auto handle = std::make_shared<UniqueFd>(open_process(process.pid));
  if (!*handle || !is_alive(process)) return false;
  ++watched_;
  loop().when_readable(handle->get(), [this, handle, task = std::move(task)] {
    --watched_;
    task();
  });
  return true;
}

bool SystemHost::write_to_terminal(std::uint32_t device, Uid user, std::string_view line) {
  return tell_on_terminal(device, user, line);
}

void SystemHost::when_driver_speaks(EventLoop::Task task) {
  const auto news = std::make_shared<UniqueFd>(gpus_.news());
  if (!*news) return loop().after(1s, std::move(task));
  loop().when_readable(news->get(), [news, task = std::move(task)] { task(); });
}

}  // namespace gpuyard
