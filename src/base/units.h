#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace gpuyard {

struct Bytes {
  std::uint64_t count = 0;

  [[nodiscard]] constexpr double real() const { return static_cast<double>(count); }
  friend constexpr auto operator<=>(Bytes, Bytes) = default;
  friend constexpr Bytes operator+(Bytes left, Bytes right) { return {left.count + right.count}; }
  /// Stops at zero.
  friend constexpr Bytes operator-(Bytes left, Bytes right) { return {left > right ? left.count - right.count : 0}; }
  constexpr Bytes& operator+=(Bytes more) { return *this = *this + more; }
};

constexpr std::optional<double> real(std::optional<Bytes> size) {
  return size ? std::optional{size->real()} : std::nullopt;
}

constexpr Bytes operator""_KiB(unsigned long long count) { return {count << 10U}; }
constexpr Bytes operator""_MiB(unsigned long long count) { return {count << 20U}; }
constexpr Bytes operator""_GiB(unsigned long long count) { return {count << 30U}; }

/// A size above zero as people type it: `4g`, `4 GB` and `1.5G` count in thousands, `4Gi` and `4GiB` in 1024s.
Result<Bytes> parse_size(std::string_view text);

/// The same, but no less than a program on a GPU needs. A number without a unit counts bytes, which nobody means.
Result<Bytes> parse_gpu_memory(std::string_view text);

/// A whole number from 0 to 65535. `what` names it in the error.
Result<std::uint16_t> parse_count(std::string_view text, std::string_view what);

/// `9.0 GiB`
std::string size_text(Bytes size);
/// `4 GB`, if the size is a whole number of megabytes, as it is when it was typed in decimal units.
std::optional<std::string> decimal_size_text(Bytes size);
/// A size that someone asked for, so that they know it again: `4 GB (3.7 GiB)`, or `4.0 GiB`.
std::string asked_size_text(Bytes size);
/// `7.6`, `0.04` or `under 0.01`: little use must not read as none.
std::string core_count_text(double cores);
/// `9.0 of 79.6 GiB`, or `12.0 MiB of 79.6 GiB` where one unit would round the part away.
std::string share_text(Bytes part, Bytes whole);
/// `210 MB/s` from 2.1e8 and `B/s`.
std::string metric_text(double amount, std::string_view unit);

}  // namespace gpuyard
