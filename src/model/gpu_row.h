#pragma once

#include "model/gpu.h"
#include "model/series.h"

namespace gpuyard {

/// Longer than this, and a sample or a reading no longer speaks for the time up to now.
constexpr Duration longest_sample(Duration interval) { return 2 * interval + 500ms; }

/// Such a reading is a sensor's fault or a wrong unit. Some tools write a limit of 0 for none.
constexpr bool is_far_over(double reading, std::optional<double> limit) {
  return limit && *limit > 0 && reading > 2 * *limit;
}

/// Nothing if it is far over the card's limit.
std::optional<double> possible_watts(const GpuReading& card);

/// The channels that tell how busy a GPU is.
void set_activity(const GpuReading& reading, Source source, Row& row);
/// For cells whose load and memory were the card's, and were taken for the work of a server of the job's: makes those
/// an intruder's, and the job idle.
void disown(Cells& cells, Source source);

/// The channels that only a whole card has.
void set_card_readings(const GpuReading& card, Source source, Row& row);

}  // namespace gpuyard
