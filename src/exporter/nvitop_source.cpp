#include "exporter/nvitop_source.h"

namespace gpuyard {
namespace {

constexpr Duration kHeadStart = 150ms;
constexpr Duration kBetweenSizes = 5s;
constexpr Duration kLongestWaitForSizes = 100ms;
constexpr Duration kOldestSizes = 1min;

/// nvitop labels a process with the PID that the driver gave, whether or not it means anything here.
DriverView with_pids_as_listed(DriverView driver) {
  for (Gpu& gpu : driver.gpus) {
    if (!gpu.reading || !gpu.reading->processes) continue;
    for (GpuProcess& process : *gpu.reading->processes) {
      if (is_host_pid(process.pid)) process.pid = Pid{raw(process.pid) - kHostPidOffset};
    }
  }
  return driver;
}

}  // namespace

NvitopSource::NvitopSource(const EventLoop& loop, Accounts& accounts, GpuFeed gpus, std::optional<std::string> hostname)
    : loop_(loop),
      gpus_(gpus),
      hostname_(std::move(hostname)),
      processes_(accounts),
      cpu_before_(host_.read().cpu.value_or(HostReadings::Cpu{})) {}

void NvitopSource::when_ready(EventLoop::Task task) {
  const Instant now = instant_now();
  expect_next_scrape(now);
  if (written_ && now - *written_ < kShortestRate) return task();
  renew(std::move(task));
}

void NvitopSource::expect_next_scrape(Instant now) {
  const Duration period = now - std::exchange(last_scrape_, now).value_or(now);
  if (period < kShortestRate) return;
  loop_.at(now + period - kHeadStart, [this, now] {
    if (last_scrape_ == now) renew([] {});
  });
}

/// Waits a moment for the sizes of the file systems, if they are due.
void NvitopSource::renew(EventLoop::Task then) {
  EventLoop::Task task = [this, then = std::move(then)] {
    write();
    then();
  };
  const bool fresh = file_systems_read_ && instant_now() - *file_systems_read_ < kBetweenSizes;
  if (fresh || sizes_thread_.backlog() > 0) return task();
  sizes_thread_.run(
      [] { return read_file_systems(); },
      [this, go_on = loop_.at_the_latest_after(kLongestWaitForSizes, std::move(task))](std::vector<FileSystem> found) {
        file_systems_ = std::move(found);
        file_systems_read_ = instant_now();
        go_on();
      });
}

void NvitopSource::write() {
  const DriverView as_listed = with_pids_as_listed(gpus_.driver);
  // Not before, since at boot the daemon can be up before the network.
  if (!hostname_) hostname_ = outgoing_address();
  if (file_systems_read_ && instant_now() - *file_systems_read_ > kOldestSizes) file_systems_.clear();
  NvitopScene scene{.hostname = *hostname_,
                    .host = host_.read(),
                    .file_systems = file_systems_,
                    .driver = &as_listed,
                    .processes = processes_.read(gpus_.processes)};
  measure_cpu(scene.host);
  scene.cpu_percent = cpu_percent_;
  Exposition page{std::move(text_)};
  write_nvitop_host_families(scene, page);
  write_nvitop_gpu_families(scene, page);
  text_ = page.take_text();
  written_ = instant_now();
}

void NvitopSource::measure_cpu(const HostReadings& host) {
  if (!host.cpu || (cpu_percent_ && instant_now() - cpu_measured_ < kShortestRate)) return;
  const HostReadings::Cpu before = std::exchange(cpu_before_, *host.cpu);
  if (host.cpu->all_ticks <= before.all_ticks) return;
  const double busy = static_cast<double>(host.cpu->busy_ticks) - static_cast<double>(before.busy_ticks);
  // The kernel's count of time spent waiting for I/O can go backwards.
  cpu_percent_ = std::clamp(100 * busy / static_cast<double>(host.cpu->all_ticks - before.all_ticks), 0.0, 100.0);
  cpu_measured_ = instant_now();
}

}  // namespace gpuyard
