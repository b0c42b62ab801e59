#include "base/units.h"

#include <array>
#include <cmath>

#include "base/text.h"

namespace gpuyard {
namespace {

constexpr std::array<std::string_view, 6> kBinaryUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
constexpr double kLargestSize = 1e18;

std::size_t binary_step(Bytes size) {
  std::size_t step = 0;
  for (std::uint64_t rest = size.count; rest >= 1024 && step + 1 < kBinaryUnits.size(); rest /= 1024) ++step;
  return step;
}

double in_unit(Bytes size, std::size_t step) { return size.real() / static_cast<double>(1ULL << (10 * step)); }

std::optional<double> size_factor(std::string_view suffix) {
  if (suffix.ends_with('b')) suffix.remove_suffix(1);
  if (suffix.empty()) return 1;
  const std::size_t power = std::string_view{"kmgtp"}.find(suffix.front());
  suffix.remove_prefix(1);
  if (power == std::string_view::npos || (!suffix.empty() && suffix != "i")) return std::nullopt;
  double factor = 1;
  for (std::size_t step = 0; step <= power; ++step) factor *= suffix.empty() ? 1000 : 1024;
  return factor;
}

}  // namespace

Result<Bytes> parse_size(std::string_view text) {
  std::string_view rest = trim(text);
  const auto amount = take_decimal(rest);
  const auto factor = size_factor(lower_case(trim(rest)));
  if (!amount || !factor || *amount * *factor < 1 || *amount * *factor > kLargestSize) {
    return fail(Fault::kInvalid, "cannot read the size {}: write a number above 0 and a unit, such as 4GiB or 500MB",
                quote(text));
  }
  return Bytes{static_cast<std::uint64_t>(std::llround(*amount * *factor))};
}

Result<Bytes> parse_gpu_memory(std::string_view text) {
  // The smallest CUDA context that has been reported takes about 100 MiB.
  constexpr Bytes kLeast = 64_MiB;
  auto size = parse_size(text);
  if (!size || *size >= kLeast) return size;
  std::string_view rest = trim(text);
  const double amount = take_decimal(rest).value_or(1);
  // No card has this many GiB, so it is a figure from nvidia-smi.
  constexpr double kLikelyMebibytes = 256;
  std::string remedy = "ask for at least " + size_text(kLeast);
  if (amount < 1e6) remedy = fmt::format("did you mean {:g}{}?", amount, amount < kLikelyMebibytes ? "GiB" : "MiB");
  return fail(Fault::kInvalid, "{} of GPU memory is {}, in which no program can run: {}", quote(text),
              size->count < 1024 ? counted(size->count, "byte") : size_text(*size), remedy);
}

Result<std::uint16_t> parse_count(std::string_view text, std::string_view what) {
  if (const auto count = to_number<std::uint16_t>(trim(text))) return *count;
  return fail(Fault::kInvalid, "cannot read {} {}: write a whole number from 0 to 65535", what, quote(text));
}

std::string size_text(Bytes size) {
  const std::size_t step = binary_step(size);
  return fmt::format("{:.{}f} {}", in_unit(size, step), step == 0 ? 0 : 1, kBinaryUnits[step]);
}

std::optional<std::string> decimal_size_text(Bytes size) {
  constexpr std::uint64_t kMegabyte = 1'000'000;
  if (size.count == 0 || size.count % kMegabyte != 0) return std::nullopt;
  const std::uint64_t megabytes = size.count / kMegabyte;
  return megabytes < 1000 ? fmt::format("{} MB", megabytes)
                          : fmt::format("{} GB", static_cast<double>(megabytes) / 1000);
}

std::string asked_size_text(Bytes size) {
  const auto decimal = decimal_size_text(size);
  return decimal ? fmt::format("{} ({})", *decimal, size_text(size)) : size_text(size);
}

std::string core_count_text(double cores) {
  if (cores < 0.01) return "under 0.01";
  return fmt::format("{:.{}f}", cores, cores < 0.095 ? 2 : 1);
}

std::string share_text(Bytes part, Bytes whole) {
  const std::size_t step = binary_step(whole);
  const bool same_unit = part.count == 0 || in_unit(part, step) >= 1;
  return fmt::format("{} of {}", same_unit ? fmt::format("{:.1f}", in_unit(part, step)) : size_text(part),
                     size_text(whole));
}

std::string metric_text(double amount, std::string_view unit) {
  constexpr std::array<std::string_view, 5> kPrefixes{"", "k", "M", "G", "T"};
  std::size_t step = 0;
  for (; amount >= 999.5 && step + 1 < kPrefixes.size(); ++step) amount /= 1000;
  return fmt::format("{:.{}f} {}{}", amount, amount > 0 && amount < 9.95 ? 1 : 0, kPrefixes[step], unit);
}

}  // namespace gpuyard
