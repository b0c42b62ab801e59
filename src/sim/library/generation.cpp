#include "sim/library/generation.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "base/log.h"
#include "base/text.h"
#include "sim/library/machine.h"

namespace gpuyard::sim {
namespace {

constexpr std::array kThirdProcessLists{"nvmlDeviceGetComputeRunningProcesses_v3",
                                        "nvmlDeviceGetGraphicsRunningProcesses_v3",
                                        "nvmlDeviceGetMPSComputeRunningProcesses_v3"};
constexpr Generation kWithoutThirdLists{535, 98};

struct Arrival {
  int release;
  const char* symbol;
};

constexpr std::array<Arrival, 12> kArrivals{{
    {510, kThirdProcessLists[0]},
    {510, kThirdProcessLists[1]},
    {510, kThirdProcessLists[2]},
    {510, "nvmlDeviceGetMemoryInfo_v2"},
    {520, "nvmlGpmQueryDeviceSupport"},
    {520, "nvmlGpmSampleAlloc"},
    {520, "nvmlGpmSampleFree"},
    {520, "nvmlGpmSampleGet"},
    {520, "nvmlGpmMigSampleGet"},
    {520, "nvmlGpmMetricsGet"},
    {535, "nvmlDeviceGetCurrentClocksEventReasons"},
    {570, "nvmlDeviceGetTemperatureV"},
}};

struct Cuda {
  int release;
  int version;
};

constexpr std::array<Cuda, 12> kCudaVersions{{{470, 11040},
                                              {510, 11060},
                                              {525, 12000},
                                              {535, 12020},
                                              {550, 12040},
                                              {555, 12050},
                                              {570, 12080},
                                              {580, 13000},
                                              {590, 13010},
                                              {595, 13020},
                                              {610, 13030},
                                              {615, 13040}}};

/// Makes `dlsym` fail on one of our symbols, just as on a driver that never had it: the loader passes over an entry
/// of the symbol table whose value is 0. The table is read-only data, since we link with `-z separate-code`.
void withdraw(void* library, const char* name) {
  void* address = ::dlsym(library, name);
  Dl_info info{};
  void* entry = nullptr;
  if (address == nullptr || ::dladdr1(address, &info, &entry, RTLD_DL_SYMENT) == 0 || entry == nullptr) return;
  auto* value = &static_cast<ElfW(Sym)*>(entry)->st_value;
  const auto page_size = static_cast<std::size_t>(::getpagesize());
  char* page = reinterpret_cast<char*>(value) - reinterpret_cast<std::uintptr_t>(value) % page_size;
  if (::mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0) {
    say("the simulated driver cannot withdraw {}: {}", name, errno_text());
    return;
  }
  *value = 0;
  ::mprotect(page, page_size, PROT_READ);
}

__attribute__((constructor)) void withdraw_missing_symbols() {
  Dl_info self{};
  ::dladdr(&kArrivals, &self);
  void* library = ::dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return;
  for (const auto& [release, symbol] : kArrivals) {
    if (generation().release < release) withdraw(library, symbol);
  }
  if (generation() == kWithoutThirdLists) {
    for (const char* symbol : kThirdProcessLists) withdraw(library, symbol);
  }
  for (const std::string& symbol : Machine::instance().at_load.missing) {
    if (symbol.starts_with("nvml")) withdraw(library, symbol.c_str());
  }
}

}  // namespace

Generation generation() {
  static const Generation played = [] {
    const auto numbers = split(Machine::instance().at_load.driver, '.');
    return Generation{to_number<int>(numbers.front()).value_or(0),
                      numbers.size() > 1 ? to_number<int>(numbers[1]).value_or(0) : 0};
  }();
  return played;
}

int cuda_version() {
  int newest = kCudaVersions.front().version;
  for (const auto& [release, version] : kCudaVersions) {
    if (release <= generation().release) newest = version;
  }
  return newest;
}

bool has_wide_process_entries() { return generation().release == 535 && generation() < kWithoutThirdLists; }

Translated translated(bool in_container) {
  if (!in_container) return {};
  const Generation played = generation();
  return {.lists = played >= Generation{535, 113},
          .memory = played >= Generation{565, 57},
          .samples = played >= (played.release == 570 ? Generation{570, 148} : Generation{575, 57})};
}

}  // namespace gpuyard::sim
