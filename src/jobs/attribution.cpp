#include "jobs/attribution.h"

namespace gpuyard {
namespace {

/// Old drivers count their own reserve, up to 900 MiB, as used. A bare CUDA context stays under this too.
constexpr double kMoreThanAReserve = (1_GiB).real();

/// Some processes together. A sum is unknown if any one's figure is.
struct ProcessSum {
  std::size_t count = 0;
  std::optional<double> load = 0;
  std::optional<double> memory = 0;

  void add(const GpuProcess& process) {
    ++count;
    load = load && process.utilization_percent ? std::optional{std::min(100.0, *load + *process.utilization_percent)}
                                               : std::nullopt;
    memory = memory && process.memory ? std::optional{*memory + process.memory->real()} : std::nullopt;
  }
  [[nodiscard]] bool is_idle() const { return load && *load == 0; }
};

ProcessSum sum_where(std::span<const RelatedProcess> listed, auto is_wanted) {
  ProcessSum sum;
  for (const auto& [process, relation] : listed) {
    if (is_wanted(relation)) sum.add(process);
  }
  return sum;
}

ProcessSum sum_of(std::span<const RelatedProcess> listed, Relation wanted) {
  return sum_where(listed, [&](Relation relation) { return relation == wanted; });
}

ProcessSum sum_of_all(const GpuReading& reading) {
  ProcessSum all;
  for (const GpuProcess& process : reading.processes ? std::span{*reading.processes} : std::span<const GpuProcess>{})
    all.add(process);
  return all;
}

/// Nothing unless it is known to be much.
std::optional<double> unlisted_memory(const GpuReading& reading) {
  const auto listed = sum_of_all(reading).memory;
  if (!listed || !reading.memory_used || reading.memory_used->real() - *listed <= kMoreThanAReserve)
    return std::nullopt;
  return reading.memory_used->real() - *listed;
}

bool card_is_idle(const GpuReading& reading) {
  return reading.utilization_percent && *reading.utilization_percent == 0;
}

/// Whether the job may have processes on the GPU that the list does not show as its own.
bool is_blind(const GpuReading& reading, std::span<const RelatedProcess> listed, Tenure tenure) {
  if (sum_of(listed, Relation::kMember).count > 0) return false;
  if (!reading.processes) return true;
  // Once the list has shown the job's work, its PIDs are known to be good.
  if (sum_of(listed, Relation::kUnknown).count > 0) return !tenure.worked_here;
  const bool has_load = reading.utilization_percent && *reading.utilization_percent > 0;
  return listed.empty() && (has_load || (!tenure.system_memory && unlisted_memory(reading)));
}

void take_cards_figures(const GpuReading& reading, Tenure tenure, Attribution& share) {
  share.source = Attribution::Load::kOfCard;
  share.load = reading.utilization_percent;
  share.memory = tenure.system_memory ? std::nullopt : real(reading.memory_used);
}

/// Where the card's own reading is the job's, it is the better one: it has all that the job's contexts take.
void attribute_whole_card(const GpuReading& reading, std::span<const RelatedProcess> listed, Tenure tenure,
                          Attribution& share) {
  const ProcessSum others = sum_where(
      listed, [](Relation relation) { return relation != Relation::kMember && relation != Relation::kMpsServer; });
  const bool has_unlisted = !tenure.system_memory && unlisted_memory(reading);
  // With neither figure of the job's processes, nothing shows that they are all that is on the card.
  const bool is_explained = share.load || (share.memory && !has_unlisted);
  if (others.is_idle() && is_explained) {
    share.source = Attribution::Load::kOfCardAlone;
    share.load = reading.utilization_percent;
    if (others.count == 0 && !tenure.system_memory && !has_unlisted) share.memory = real(reading.memory_used);
  } else if (!share.load && (reading.utilization_percent || !share.memory)) {
    take_cards_figures(reading, tenure, share);
  }
}

}  // namespace

Attribution attribute(const GpuReading& reading, std::span<const RelatedProcess> listed, Tenure tenure) {
  ProcessSum own = sum_of(listed, Relation::kMember);
  // Under MPS, the load of all clients goes to the server.
  if (own.count > 0 && own.is_idle() && !sum_of(listed, Relation::kMpsServer).is_idle()) own.load.reset();
  const ProcessSum owners = sum_of(listed, Relation::kOwners);
  const bool blind = is_blind(reading, listed, tenure);

  Attribution share{.load = own.load, .memory = own.memory};
  share.own_work = own.load.value_or(0) > 0 || own.memory.value_or(0) >= kMoreThanAReserve;
  // A process of the job's whose load is unknown may well be at work.
  const bool may_be_served = owners.count > 0 && own.load && !share.own_work && !tenure.worked_here;
  const ProcessSum intruders = sum_where(listed, [&](Relation relation) {
    return relation == Relation::kStranger || (relation == Relation::kOwners && !may_be_served) ||
           (relation == Relation::kUnknown && !blind);
  });
  share.contended = intruders.count > 0;
  share.intruders_load = intruders.load;
  share.intruders_memory = intruders.memory;

  if (tenure.is_part) {
    if (blind) share.load = share.memory = std::nullopt;
    if (may_be_served && !owners.is_idle()) share.load.reset();
    if (!share.load && card_is_idle(reading)) share.load = 0;
  } else if (blind || may_be_served) {
    take_cards_figures(reading, tenure, share);
    share.served = may_be_served;
  } else {
    attribute_whole_card(reading, listed, tenure, share);
  }
  if (share.load) return share;
  share.unread = may_be_served ? Unread::kOutsideServer : Unread::kProcessesAlike;
  if (!reading.utilization_percent) share.unread = Unread::kNoLoadFromDriver;
  return share;
}

std::optional<GpuProcess> hidden_process(const GpuReading& reading) {
  constexpr double kLeastPercent = 10;
  const auto listed = sum_of_all(reading).load;
  const auto memory = unlisted_memory(reading);
  if (!memory || !listed || !reading.utilization_percent || *reading.utilization_percent - *listed < kLeastPercent)
    return std::nullopt;
  return GpuProcess{.computes = true,
                    .memory = Bytes{static_cast<std::uint64_t>(*memory)},
                    .utilization_percent = *reading.utilization_percent - *listed};
}

}  // namespace gpuyard
