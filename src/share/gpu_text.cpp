#include "share/gpu_text.h"

#include "base/text.h"
#include "model/gpu_fitness.h"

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
  std::string text = fmt::format("{}held by {} {}", booking.fraction ? asked_size_text(*booking.fraction) + " " : "",
                                 holder, since_text(booking.since, now));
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

/// What becomes of the part of the GPU that nobody has booked.
std::optional<std::string> remainder_text(const GpuStatus& gpu) {
  const std::string until =
      gpu.reserved_from ? fmt::format(" until {}, when it is reserved", local_time_text(*gpu.reserved_from)) : "";
  if (gpu.state == GpuState::kFree) return "free" + until;
  if (!gpu.kept_for && gpu.bookable > Bytes{})
    return fmt::format("{} left{}", size_text(gpu.bookable.value_or(Bytes{})), until);
  const bool is_part_booked =
      std::ranges::any_of(gpu.bookings, [](const Booking& one) { return one.fraction.has_value(); });
  if (gpu.takes_one_process && is_part_booked) return "in exclusive mode, so the rest cannot be booked";
  if (!gpu.kept_for) return std::nullopt;
  const std::optional<WallTime> open = gpu.kept_for->open_until;
  return fmt::format("{}kept for {}{}", gpu.bookings.empty() ? "" : "the rest is ", kept_for_text(*gpu.kept_for),
                     open ? ", but open to a job that ends by " + local_time_text(*open) : "");
}

}  // namespace

std::string reserved_gpus_label(const Reservation& reservation) {
  std::vector<std::string> indices;
  indices.reserve(reservation.gpus.size());
  for (const int index : reservation.gpus) indices.push_back(std::to_string(index));
  return fmt::format("GPU{} {}", indices.size() == 1 ? "" : "s", join(indices, ", "));
}

std::string kept_for_text(const KeptFor& kept) {
  if (kept.user.empty()) return "another user";
  std::vector<std::string> details;
  if (kept.reservation_id) details.push_back("reservation " + *kept.reservation_id);
  if (kept.job_id) details.push_back("job " + *kept.job_id);
  if (!kept.name.empty()) details.push_back(kept.name);
  return details.empty() ? kept.user : fmt::format("{} ({})", kept.user, join(details, ", "));
}

std::string program_text(std::string_view name, const std::optional<std::string>& container) {
  return container ? fmt::format("{} in container {}", name, *container) : std::string{name};
}

std::vector<std::string> standing_parts(const GpuStatus& gpu, WallTime now) {
  constexpr std::size_t kMostUses = 3;
  std::vector<std::string> parts;
  if (gpu.problem) parts.push_back(fmt::format("{}: {}", name_of(gpu.state), *gpu.problem));
  if (gpu.state == GpuState::kExcluded)
    parts.emplace_back(gpu.compute_mode == ComputeMode::kProhibited ? "excluded: its compute mode is prohibited"
                                                                    : "excluded by the admin");
  if (gpu.state == GpuState::kPartitioned) {
    parts.emplace_back("split into MIG instances");
    if (const auto cause = unfitness_text(gpu.health_problems)) parts.push_back("unfit: " + *cause);
  }
  for (const Booking& booking : gpu.bookings) parts.push_back(booking_text(booking, now));
  for (const UnbookedUse& use : std::span{gpu.unbooked}.first(std::min(kMostUses, gpu.unbooked.size()))) {
    parts.push_back(use_text(use, now));
  }
  if (gpu.unbooked.size() > kMostUses) parts.push_back(fmt::format("and {} more", gpu.unbooked.size() - kMostUses));
  if (auto remainder = remainder_text(gpu)) parts.push_back(std::move(*remainder));
  // A cluster view knows the state, but no processes, and hears of a booking's job in another query.
  if (parts.empty() && gpu.state == GpuState::kInUse) parts.emplace_back("used without a booking");
  if (parts.empty()) parts.emplace_back(name_of(gpu.state));
  for (const HealthProblem& problem : gpu.health_problems) {
    // A card's are not repeated for each of its MIG instances.
    if (!problem.makes_unfit() && !gpu.mig_slot) parts.push_back("warning: " + problem.text);
  }
  for (std::string& part : parts) part = printable(part);
  return parts;
}

std::string standing_text(const GpuStatus& gpu, WallTime now, std::string_view separator) {
  return join(standing_parts(gpu, now), separator);
}

}  // namespace gpuyard
