#include "probe/nvml/processes.h"

#include <algorithm>
#include <cstring>

namespace gpuyard::nvml {
namespace {

constexpr unsigned kLargestPid = 1U << 22U;  // Linux's PID_MAX_LIMIT.
constexpr unsigned kFirstProcessCapacity = 32;
constexpr unsigned kFirstSampleCapacity = 128;
constexpr unsigned kLargestCapacity = 1U << 16U;
constexpr int kAttempts = 4;

bool is_possible(unsigned pid) { return pid > 0 && pid <= kLargestPid; }

/// Calls `ask(entries, &count)` until the list fits, since it can grow between two calls.
template <class Entry>
Status read_list(std::vector<Entry>& entries, unsigned capacity, const auto& ask) {
  for (int attempt = 0; attempt < kAttempts && capacity <= kLargestCapacity; ++attempt) {
    entries.assign(capacity, Entry{});
    unsigned count = capacity;
    const Status status = ask(entries.data(), &count);
    if (status != Status::kInsufficientSize) {
      entries.resize(status == Status::kSuccess ? std::min(count, capacity) : 0);
      return status;
    }
    capacity = std::max(capacity, std::min(count, kLargestCapacity)) * 2;
  }
  entries.clear();
  return Status::kInsufficientSize;
}

/// Room for an entry of any version.
struct alignas(ProcessV2) RawProcess {
  std::array<char, kWideProcessSize> bytes;
};

/// Every version of an entry starts as the first did.
ProcessV1 entry_at(const std::vector<RawProcess>& list, std::size_t place, std::size_t stride) {
  ProcessV1 entry{};
  std::memcpy(&entry, reinterpret_cast<const char*>(list.data()) + place * stride, sizeof entry);
  return entry;
}

bool makes_sense(const std::vector<RawProcess>& list, std::size_t stride) {
  for (std::size_t place = 0; place < list.size(); ++place) {
    if (!is_possible(entry_at(list, place, stride).pid)) return false;
  }
  return true;
}

template <class Entry>
Status ask_version(const Call<Device, unsigned*, Entry*>& call, Device device, std::vector<RawProcess>& list) {
  return read_list(list, kFirstProcessCapacity, [&](RawProcess* entries, unsigned* count) {
    return call(device, count, reinterpret_cast<Entry*>(entries));
  });
}

enum class ListKind { kCompute, kMps, kGraphics };

void merge(const ProcessV1& entry, ListKind kind, std::vector<ListedProcess>& processes) {
  const Pid pid{static_cast<std::int32_t>(entry.pid)};
  auto process = std::ranges::lower_bound(processes, pid, {}, &ListedProcess::pid);
  if (process == processes.end() || process->pid != pid) process = processes.insert(process, {.pid = pid});
  process->computes |= kind != ListKind::kGraphics;
  process->is_mps_client |= kind == ListKind::kMps;
  // Each list gives the process's whole use, so they are not added up.
  if (entry.memory != kNotAvailable) process->memory = std::max(process->memory.value_or(Bytes{}), Bytes{entry.memory});
}

/// NVIDIA's mock library exports every version of a list, but supports only the newest.
bool lacks_version(Status status) { return is_too_new(status) || status == Status::kNotSupported; }

Status add_list(const ProcessCalls& calls, Device device, ListKind kind, std::vector<ListedProcess>& processes) {
  std::vector<RawProcess> list;
  std::size_t stride = sizeof(ProcessV2);
  Status status = ask_version(calls.v2, device, list);  // The one layout that has never changed.
  if (lacks_version(status)) status = ask_version(calls.v3, device, list);
  if (lacks_version(status)) {
    status = ask_version(calls.v1, device, list);
    stride = sizeof(ProcessV1);
  } else if (!makes_sense(list, stride) && makes_sense(list, kWideProcessSize)) {
    stride = kWideProcessSize;  // Nothing but the entries tells early R535 from the rest.
  }
  for (std::size_t place = 0; place < list.size(); ++place) {
    const ProcessV1 entry = entry_at(list, place, stride);
    if (is_possible(entry.pid)) merge(entry, kind, processes);
  }
  return status;
}

std::optional<std::vector<ProcessSample>> ask_for_samples(const Library& library, Device device, WallTime since,
                                                          Answers& answers) {
  std::vector<ProcessSample> samples;
  const Status status = read_list(samples, kFirstSampleCapacity, [&](ProcessSample* entries, unsigned* count) {
    return library.process_samples(device, entries, count, static_cast<Counter>(since.time_since_epoch().count()));
  });
  if (!answers.ok(status) && status != Status::kNotFound) return std::nullopt;
  return samples;
}

}  // namespace

std::optional<ProcessAnswers> ask_for_processes(const Library& library, Device device, WallTime since,
                                                Answers& answers) {
  ProcessAnswers found;
  if (!answers.vital(add_list(library.compute, device, ListKind::kCompute, found.listed))) return std::nullopt;
  answers.ok(add_list(library.mps, device, ListKind::kMps, found.listed));
  answers.ok(add_list(library.graphics, device, ListKind::kGraphics, found.listed));
  if (!found.listed.empty()) found.samples = ask_for_samples(library, device, since, answers);
  return found;
}

}  // namespace gpuyard::nvml
