#include "history/series_codec.h"

#include <cmath>

#include "history/packing.h"

namespace gpuyard {
namespace {

constexpr std::uint8_t kHasExtremes = 1;  // Otherwise both equal the mean.
constexpr std::uint8_t kHasSeconds = 2;   // Otherwise the reading covers its whole row.
constexpr std::uint8_t kDoubles = 4;      // Otherwise the numbers are floats.

bool fits_float(double value) { return static_cast<float>(value) == value; }

void put_cells(std::string& bytes, const Cells& cells, std::optional<double> row_seconds) {
  put(bytes, static_cast<std::uint16_t>(cells.all().size()));
  for (const auto& [source, channel, stat] : cells.all()) {
    const bool is_size = info(channel).column.ends_with("_bytes");
    const bool doubles = !row_seconds || (is_size && !(fits_float(stat.min) && fits_float(stat.max)));
    const bool extremes = stat.min != stat.mean || stat.max != stat.mean;
    const bool seconds = !row_seconds || std::abs(stat.seconds - *row_seconds) > 1e-7 * *row_seconds;
    const auto put_number = [&](double value) { doubles ? put(bytes, value) : put(bytes, static_cast<float>(value)); };
    put(bytes, source);
    put(bytes, channel);
    put(bytes, static_cast<std::uint8_t>((extremes ? kHasExtremes : 0) | (seconds ? kHasSeconds : 0) |
                                         (doubles ? kDoubles : 0)));
    put_number(stat.mean);
    if (extremes) {
      put_number(stat.min);
      put_number(stat.max);
    }
    if (seconds) put_number(stat.seconds);
  }
}

constexpr Duration kFurthestTime = std::chrono::years{10'000};

Cells take_cells(std::string_view& bytes, double row_seconds) {
  Cells cells;
  for (auto left = take<std::uint16_t>(bytes); left > 0; --left) {
    const auto source = take<Source>(bytes);
    const auto channel = take<Channel>(bytes);
    const auto flags = take<std::uint8_t>(bytes);
    const auto take_number = [&] { return (flags & kDoubles) != 0 ? take<double>(bytes) : double{take<float>(bytes)}; };
    Stat stat{.mean = take_number()};
    stat.min = (flags & kHasExtremes) != 0 ? take_number() : stat.mean;
    stat.max = (flags & kHasExtremes) != 0 ? take_number() : stat.mean;
    stat.seconds = (flags & kHasSeconds) != 0 ? take_number() : row_seconds;
    if (static_cast<std::size_t>(channel) < kChannels.size()) cells.merge(source, channel, stat);
  }
  return cells;
}

}  // namespace

std::string encode_rows(std::span<const Row> rows) {
  std::string bytes;
  for (const Row& row : rows) {
    put<std::int64_t>(bytes, row.start.time_since_epoch().count());
    put<std::int64_t>(bytes, row.end.time_since_epoch().count());
    put_cells(bytes, row.cells, row.seconds());
  }
  return bytes;
}

void decode_rows(std::string_view bytes, Series& rows) {
  while (!bytes.empty()) {
    Row row{.start = WallTime{Duration{take<std::int64_t>(bytes)}},
            .end = WallTime{Duration{take<std::int64_t>(bytes)}}};
    if (std::min(row.start, row.end) < WallTime{-kFurthestTime} ||
        std::max(row.start, row.end) > WallTime{kFurthestTime})
      throw damaged_readings();
    row.cells = take_cells(bytes, row.seconds());
    rows.push_back(std::move(row));
  }
}

std::string encode_totals(const Cells& totals) {
  std::string bytes;
  put_cells(bytes, totals, std::nullopt);
  return bytes;
}

Cells decode_totals(std::string_view bytes) { return take_cells(bytes, 0); }

}  // namespace gpuyard
