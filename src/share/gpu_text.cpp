#include "share/gpu_text.h"

#include "base/text.h"

namespace gpuyard {
namespace {

std::string since_text(WallTime since, WallTime now) {
  return fmt::format("since {} ({})", local_time_text(since), duration_text(now - since));
}

std::string booking_text(const Booking& booking, WallTime now) {
  const std::string holder = booking.user.empty()
                                 ? "another user"
                                 : fmt::format("{} (job {}{})", booking.user, booking.job_id,
                                               booking.job_name.empty() ? "" : ", " + booking.job_name);
  std::string text = fmt::format("{}held by {} {}", booking.fraction ? size_text(*booking.fraction) + " " : "", holder,
                                 since_text(booking.since, now));
  if (booking.until) text += ", until " + local_time_text(*booking.until);
  if (booking.idle >= 1s) text += ", idle for " + duration_text(*booking.idle);
  return text;
}

std::string use_text(const UnbookedUse& use, WallTime now) {
  const std::string memory = use.memory ? ", " + size_text(*use.memory) : "";
  if (!use.pid && use.user) return fmt::format("booked by {} through another gpuyard daemon", *use.user);
  if (!use.pid || !use.user || !use.since) {
    return fmt::format("used without a booking by a process that cannot be seen from here{}", memory);
  }
  return fmt::format("used without a booking by {} (process {}, {}{}) {}", *use.user, raw(*use.pid),
                     program_text(use.name.value_or("?"), use.container), memory, since_text(*use.since, now));
}

}  // namespace

std::string program_text(std::string_view name, const std::optional<std::string>& container) {
  return container ? fmt::format("{} in container {}", name, *container) : std::string{name};
}

std::string standing_text(const GpuStatus& gpu, WallTime now, std::string_view separator) {
  constexpr std::size_t kMostUses = 3;
  std::vector<std::string> parts;
  if (gpu.problem) parts.push_back(fmt::format("{}: {}", name_of(gpu.state), *gpu.problem));
  if (gpu.state == GpuState::kFree) parts.emplace_back("free");
  if (gpu.state == GpuState::kExcluded) parts.emplace_back("excluded by the admin");
  if (gpu.state == GpuState::kPartitioned) parts.emplace_back("split into MIG instances");
  for (const Booking& booking : gpu.bookings) parts.push_back(booking_text(booking, now));
  for (const UnbookedUse& use : std::span{gpu.unbooked}.first(std::min(kMostUses, gpu.unbooked.size()))) {
    parts.push_back(use_text(use, now));
  }
  if (gpu.unbooked.size() > kMostUses) parts.push_back(fmt::format("and {} more", gpu.unbooked.size() - kMostUses));
  // A cluster view knows the state, but no processes, and hears of a booking's job in another query.
  if (parts.empty() && gpu.state == GpuState::kInUse) parts.emplace_back("used without a booking");
  if (parts.empty()) parts.emplace_back(name_of(gpu.state));
  for (std::string& part : parts) part = printable(part);
  return join(parts, separator);
}

}  // namespace gpuyard
