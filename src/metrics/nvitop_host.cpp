#include <algorithm>
#include <array>

#include "metrics/nvitop.h"
#include "model/series.h"

namespace gpuyard {
namespace {

template <class Thing>
struct Labelled {
  Labels labels;
  const Thing* it = nullptr;
};

using Host = Labelled<NvitopScene>;
using Interface = Labelled<HostReadings::Interface>;
using Disk = Labelled<HostReadings::Disk>;
using LabelledMount = Labelled<FileSystem>;
using HostMemory = HostReadings::Memory;

void nvitop_info(const Host& host, Samples samples) {
  const DriverView& driver = *host.it->driver;
  if (!driver.settled) return;
  const auto cards = std::ranges::count_if(driver.gpus, [](const Gpu& gpu) { return !gpu.identity.mig; });
  Labels labels;
  labels.add("device_count", std::to_string(cards));
  labels.add("driver_version", driver.version.empty() ? "N/A" : driver.version);
  samples.add(labels.add("cuda_driver_version", driver.cuda_version.empty() ? "N/A" : driver.cuda_version));
}

template <auto kField>
Value memory_size(const Host& host) {
  const auto& memory = host.it->host.memory;
  return memory ? in_mebibytes(((*memory).*kField).real()) : std::nullopt;
}

template <auto kTotal, auto kLeft>
Value memory_taken(const Host& host) {
  const auto& memory = host.it->host.memory;
  return memory ? in_mebibytes(((*memory).*kTotal - (*memory).*kLeft).real()) : std::nullopt;
}

template <auto kTotal, auto kLeft>
Value memory_percent(const Host& host) {
  const auto& memory = host.it->host.memory;
  return memory ? percent_of((*memory).*kTotal - (*memory).*kLeft, (*memory).*kTotal) : std::nullopt;
}

template <std::size_t kPlace>
Value load_average(const Host& host) {
  const auto& loads = host.it->host.load_averages;
  return kPlace < loads.size() ? Value{loads[kPlace]} : std::nullopt;
}

template <auto kField>
Value size_of(const auto& subject) {
  return in_mebibytes((subject.it->*kField).real());
}

constexpr auto kNvitopHost = std::to_array<Family<Host>>({
    {"nvitop_info", "Always 1. The count is of cards.", "device_count driver_version cuda_driver_version", nvitop_info},
    {"host_uptime_Second", "Time since boot.",
     [](const Host& host) -> Value { return to_seconds(host.it->host.uptime); }},
    {"host_cpu_percent_Percentage", "Busy share of all CPUs since the scrape before.",
     [](const Host& host) { return host.it->cpu_percent; }},
    {"host_virtual_memory_total_MiB", "RAM.", memory_size<&HostMemory::total>},
    {"host_virtual_memory_used_MiB", "RAM that is not available.",
     memory_taken<&HostMemory::total, &HostMemory::available>},
    {"host_virtual_memory_free_MiB", "RAM that not even the page cache uses.", memory_size<&HostMemory::free>},
    {"host_virtual_memory_percent_Percentage", "Share of RAM that is not available.",
     memory_percent<&HostMemory::total, &HostMemory::available>},
    {"host_swap_memory_total_MiB", "Swap space.", memory_size<&HostMemory::swap_total>},
    {"host_swap_memory_used_MiB", "Swap space in use.", memory_taken<&HostMemory::swap_total, &HostMemory::swap_free>},
    {"host_swap_memory_free_MiB", "Swap space left.", memory_size<&HostMemory::swap_free>},
    {"host_swap_memory_percent_Percentage", "Share of swap space in use.",
     memory_percent<&HostMemory::swap_total, &HostMemory::swap_free>},
    {"host_load_average_1m_Percentage", "Load average over 1 minute, in tasks and not percent.", load_average<0>},
    {"host_load_average_5m_Percentage", "Load average over 5 minutes, in tasks and not percent.", load_average<1>},
    {"host_load_average_15m_Percentage", "Load average over 15 minutes, in tasks and not percent.", load_average<2>},
});

constexpr auto kNvitopInterfaces = std::to_array<Family<Interface>>({
    {"host_net_io_tx_data_MiB", "Data sent so far.", size_of<&HostReadings::Interface::sent>},
    {"host_net_io_rx_data_MiB", "Data received so far.", size_of<&HostReadings::Interface::received>},
    {"host_net_io_tx_packets_Packet", "Packets sent so far.",
     [](const Interface& interface) -> Value { return interface.it->packets_sent; }},
    {"host_net_io_rx_packets_Packet", "Packets received so far.",
     [](const Interface& interface) -> Value { return interface.it->packets_received; }},
});

constexpr auto kNvitopDisks = std::to_array<Family<Disk>>({
    {"host_disk_io_read_data_MiB", "Data read from the disk so far.", size_of<&HostReadings::Disk::read>},
    {"host_disk_io_write_data_MiB", "Data written to the disk so far.", size_of<&HostReadings::Disk::written>},
});

constexpr auto kNvitopMounts = std::to_array<Family<LabelledMount>>({
    {"host_disk_usage_total_MiB", "Size of the file system.", size_of<&FileSystem::total>},
    {"host_disk_usage_used_MiB", "Space in use.", size_of<&FileSystem::used>},
    {"host_disk_usage_free_MiB", "Space left for users other than root.", size_of<&FileSystem::available>},
    {"host_disk_usage_percent_Percentage", "Share in use of the space that users can have.",
     [](const LabelledMount& mount) { return percent_of(mount.it->used, mount.it->used + mount.it->available); }},
});

template <class Thing>
std::vector<Labelled<Thing>> labelled(std::span<const Thing> things, const Labels& host, std::string_view label,
                                      std::string Thing::* name) {
  std::vector<Labelled<Thing>> subjects;
  subjects.reserve(things.size());
  for (const Thing& thing : things) subjects.push_back({Labels{host}.add(label, thing.*name), &thing});
  return subjects;
}

}  // namespace

Value percent_of(Bytes part, Bytes whole) {
  return whole.count == 0 ? 0 : rounded(100 * part.real() / whole.real(), 1);
}

void write_nvitop_host_families(const NvitopScene& scene, Exposition& page) {
  const Labels host = Labels{}.add("hostname", scene.hostname);
  write_families(kNvitopHost, std::array{Host{host, &scene}}, page);
  write_families(kNvitopInterfaces,
                 labelled(std::span{scene.host.interfaces}, host, "interface", &HostReadings::Interface::name), page);
  write_families(kNvitopDisks, labelled(std::span{scene.host.disks}, host, "partition", &HostReadings::Disk::name),
                 page);
  write_families(kNvitopMounts, labelled(scene.file_systems, host, "mountpoint", &FileSystem::mount_point), page);
}

std::vector<FamilyGroup> nvitop_host_family_groups() {
  return {{"The host", "hostname", kNvitopHost},
          {"Network interfaces", "hostname interface", kNvitopInterfaces},
          {"Disks", "hostname partition", kNvitopDisks},
          {"File systems", "hostname mountpoint", kNvitopMounts}};
}

}  // namespace gpuyard
