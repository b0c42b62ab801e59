#include "model/gpu_row.h"

namespace gpuyard {

std::optional<double> possible_watts(const GpuReading& card) {
  return card.power_watts && !is_far_over(*card.power_watts, card.power_limit_watts) ? card.power_watts : std::nullopt;
}

void set_activity(const GpuReading& reading, Source source, Row& row) {
  row.set(source, Channel::kGpuUtilization, reading.utilization_percent);
  row.set(source, Channel::kGpuSmActivity, reading.sm_activity_percent);
  row.set(source, Channel::kGpuTensorActivity, reading.tensor_activity_percent);
  row.set(source, Channel::kGpuDramActivity, reading.dram_activity_percent);
}

void disown(Cells& cells, Source source) {
  if (cells.max(source, Channel::kGpuCardFigures).value_or(0) == 0) return;
  for (const Channel gone : {Channel::kGpuSmActivity, Channel::kGpuTensorActivity, Channel::kGpuDramActivity})
    cells.take(source, gone);
  for (const auto& [from, to] : {std::pair{Channel::kGpuCardFigures, Channel::kGpuContended},
                                 {Channel::kGpuUtilization, Channel::kGpuIntrudersUtilization},
                                 {Channel::kGpuMemoryUsed, Channel::kGpuIntrudersMemory}}) {
    const std::optional<Stat> stat = cells.take(source, from);
    if (!stat) continue;
    cells.take(source, to);
    cells.merge(source, to, *stat);
    if (from != Channel::kGpuMemoryUsed) cells.merge(source, from, {.seconds = stat->seconds});
  }
}

void set_card_readings(const GpuReading& card, Source source, Row& row) {
  row.set(source, Channel::kGpuPower, possible_watts(card));
  row.set(source, Channel::kGpuPowerLimit, card.power_limit_watts);
  row.set(source, Channel::kPcieToGpu, card.pcie.to_gpu);
  row.set(source, Channel::kPcieFromGpu, card.pcie.from_gpu);
  row.set(source, Channel::kNvlinkToGpu, card.nvlink.to_gpu);
  row.set(source, Channel::kNvlinkFromGpu, card.nvlink.from_gpu);
  row.set(source, Channel::kGpuTemperature, card.temperature_celsius);
  row.set(source, Channel::kGpuSmClock, card.sm_clock_megahertz);
  if (!card.throttling) return;
  row.set(source, Channel::kThrottledByPower, card.throttling->power ? 100 : 0);
  row.set(source, Channel::kThrottledByHeat, card.throttling->heat ? 100 : 0);
  row.set(source, Channel::kThrottledByHardware, card.throttling->hardware ? 100 : 0);
}

}  // namespace gpuyard
