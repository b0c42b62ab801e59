#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "base/ids.h"
#include "base/units.h"

namespace gpuyard::shim {

/// A card by the index that nvidia-smi shows, or one of its MIG instances.
struct Place {
  int index = 0;
  std::optional<int> slot;
  friend auto operator<=>(const Place&, const Place&) = default;
};

/// What an environment is shown of the machine.
struct View {
  std::map<Place, std::optional<Bytes>> fractions;  // All that it holds. No value means the whole of it.
  std::function<bool(Pid)> owns;
  bool lists_host_pids = false;  // Then no process can be told to be the environment's or not.
  std::size_t card_count = 0;    // Of the environment, however few `--id` picks.

  /// In order.
  [[nodiscard]] std::vector<int> cards() const;
  /// A card is shown if any part of it is held, and an instance if it or its whole card is.
  [[nodiscard]] bool shows(Place place) const;
  [[nodiscard]] bool has_instances() const;
  /// Whether some of the memory that nvidia-smi reports is not the environment's.
  [[nodiscard]] bool has_parts() const;
  /// For output that need not name its cards: which one the entry at `position` of `count` is about.
  [[nodiscard]] int card_at(std::size_t position, std::size_t count) const;
};

enum class MemoryFigure { kTotal, kReserved, kUsed, kFree };

/// The memory figures that take the place of the driver's, in MiB as nvidia-smi counts.
struct Share {
  std::optional<std::uint64_t> total;
  std::optional<std::uint64_t> used;

  [[nodiscard]] std::optional<std::uint64_t> figure(MemoryFigure which) const;
  bool operator==(const Share&) const = default;
};

/// A place without an entry keeps the driver's figures.
using Shares = std::map<Place, Share>;

/// `total`, `reserved`, `used` or `free`.
std::optional<MemoryFigure> memory_figure(std::string_view name);

/// `value` with the share's figure in place of its number, or `missing` if that is unknown. A value without a number,
/// such as `N/A`, stays as it is.
std::string with_figure(std::string_view value, const Share& share, MemoryFigure which, std::string_view missing);

/// Each with its newline, so that together they are the text.
std::vector<std::string_view> lines_of(std::string_view text);

}  // namespace gpuyard::shim
