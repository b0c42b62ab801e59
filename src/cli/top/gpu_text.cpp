#include "cli/top/gpu_text.h"

#include <set>

#include "base/text.h"
#include "cli/top/gauges.h"
#include "model/gpu_fault.h"

namespace gpuyard::top {
namespace {

/// Shorter pauses are part of training.
constexpr Duration kIdleWorthShowing = 1min;

Text holder_text(const Booking& booking, WallTime now, Length length) {
  Text text{{booking.user.empty() ? "someone" : booking.user, kBold}, {" " + booking.job_id, {Ink::kCyan}}};
  if (length == Length::kFull && booking.fraction) text.push_back({" " + short_size(booking.fraction->real()), kFaint});
  if (booking.idle >= kIdleWorthShowing) text.push_back({" idle " + short_duration(*booking.idle), kCaution});
  if (length == Length::kFull && booking.until)
    text.push_back({fmt::format(" {} left", short_duration(*booking.until - now)), kFaint});
  return text;
}

/// What becomes of the part of the GPU that nobody has booked.
Text remainder_of(const GpuStatus& gpu, WallTime now, Length length) {
  if (gpu.kept_for) {
    const KeptFor& kept = *gpu.kept_for;
    Text text{{gpu.bookings.empty() ? "kept for " : "rest kept for ", {Ink::kMagenta}},
              {kept.user.empty() ? "someone" : kept.user, kBold}};
    if (const auto id = kept.reservation_id ? kept.reservation_id : kept.job_id)
      text.push_back({" " + *id, {Ink::kCyan}});
    if (length == Length::kFull && gpu.bookings.empty()) text.push_back({"  " + kept.name});
    return text;
  }
  if (gpu.state == GpuState::kKept) return {{"kept", {Ink::kMagenta}}};
  Text text;
  if (gpu.state == GpuState::kFree) {
    text.push_back({"free", {Ink::kGreen}});
  } else if (length == Length::kFull && gpu.bookable && *gpu.bookable > Bytes{}) {
    text.push_back({short_size(gpu.bookable->real()) + " free", {Ink::kGreen}});
  }
  if (!text.empty() && gpu.reserved_from)
    text.push_back({" for " + short_duration(*gpu.reserved_from - now), kCaution});
  return text;
}

template <class Uses, class Name>
std::string distinct_users(const Uses& uses, Name name) {
  std::set<std::string> users;
  for (const auto& use : uses) users.insert(name(use));
  return join(std::vector(users.begin(), users.end()), ", ");
}

}  // namespace

bool is_faulty(const GpuStatus& gpu) { return gpuyard::is_faulty(gpu.state); }

Text label_text(const GpuStatus& gpu) {
  Style style = kBold;
  if (gpu.state == GpuState::kFree) style.ink = Ink::kGreen;
  if (gpu.state == GpuState::kKept) style.ink = Ink::kMagenta;
  if (!gpu.unbooked.empty()) style.ink = Ink::kYellow;
  return {{gpu_label(gpu.index, gpu.mig_slot), is_faulty(gpu) ? kAlarm : style}};
}

Text holders_text(const GpuStatus& gpu, WallTime now, Length length) {
  constexpr std::size_t kMostNamed = 3;
  Text text;
  const auto add = [&](const Text& part) { text = text.empty() ? part : text + Text{{", ", kFaint}} + part; };
  if (is_faulty(gpu)) add({{upper_case(name_of(gpu.state)), kAlarm}});
  if (gpu.state == GpuState::kExcluded) add({{"excluded", kFaint}});
  if (gpu.state == GpuState::kPartitioned) add({{"split by MIG", kFaint}});
  if (!gpu.unbooked.empty()) {
    const auto user = [](const UnbookedUse& use) { return use.user.value_or("someone"); };
    add({{distinct_users(gpu.unbooked, user) + " unbooked", kCaution}});
  }
  if (gpu.bookings.size() > (length == Length::kFull ? kMostNamed : 1)) {
    add({{counted(gpu.bookings.size(), "job") + ": ", {Ink::kCyan}},
         {distinct_users(gpu.bookings,
                         [](const Booking& booking) { return booking.user.empty() ? "someone" : booking.user; }),
          kBold}});
  } else {
    for (const Booking& booking : gpu.bookings) add(holder_text(booking, now, length));
    if (gpu.bookings.size() == 1 && length == Length::kFull) text.push_back({"  " + gpu.bookings.front().job_name});
  }
  if (const Text remainder = remainder_of(gpu, now, length); !remainder.empty()) add(remainder);
  if (gpu.memory_kind != MemoryKind::kOwn)
    add({{fmt::format("{}{}", name_of(gpu.memory_kind), length == Length::kFull ? " memory" : ""), kFaint}});
  for (const HealthProblem& problem : gpu.health_problems) {
    if (problem.makes_unfit() || gpu.mig_slot || length != Length::kFull) continue;
    const bool is_accepted = problem.kind == HealthProblem::Kind::kAccepted;
    add({{is_accepted ? problem.text : std::string{name_of(problem.kind)}, kCaution}});
  }
  return text;
}

Text temperature_text(const GpuStatus& gpu) {
  if (!gpu.temperature_celsius) return missing();
  return {{fmt::format("{:.0f}°C", *gpu.temperature_celsius), gpu.temperature_celsius >= 85 ? kAlarm : Style{}}};
}

Text power_text(const GpuStatus& gpu) {
  if (!gpu.power_watts) return missing();
  return {{fmt::format("{:.0f}", *gpu.power_watts)},
          {gpu.power_limit_watts ? fmt::format("/{:.0f}W", *gpu.power_limit_watts) : "W", kFaint}};
}

Text machine_title(const Machine& machine) {
  Text text{{machine.name, kBold}};
  if (machine.picture && machine.picture->node.driver.simulated) text.push_back({"  simulated", {Ink::kMagenta, true}});
  return text;
}

Text machine_summary(const Picture& picture, Length length) {
  const std::vector<GpuStatus>& gpus = picture.node.gpus;
  if (gpus.empty()) return {};
  const auto in_state = [&](GpuState state) { return std::ranges::count(gpus, state, &GpuStatus::state); };
  Text text{{fmt::format("{} of {} free", in_state(GpuState::kFree),
                         counted(gpus.size() - in_state(GpuState::kPartitioned), "GPU"))}};
  if (const auto kept = in_state(GpuState::kKept)) text.push_back({fmt::format("  {} kept", kept), {Ink::kMagenta}});
  if (const auto faulty = std::ranges::count_if(gpus, is_faulty))
    text.push_back({fmt::format("  {} faulty", faulty), kAlarm});
  if (length == Length::kFull && picture.node.driver.version)
    text.push_back({"  driver " + *picture.node.driver.version, kFaint});
  return text;
}

Text machine_trouble(const Machine& machine) {
  if (machine.overdue) {
    return {{fmt::format("This screen is {} old: ", short_duration(*machine.overdue)), kAlarm},
            {machine.error.value_or("waiting for an answer")}};
  }
  if (machine.error) return {{"No readings: ", kAlarm}, {*machine.error}};
  if (!machine.picture) return {{"Waiting for the first answer", kFaint}};
  const NodeStatus& node = machine.picture->node;
  if (node.gpus.empty()) return {{"No GPUs: ", kCaution}, {node.driver.problem.value_or("the driver lists none")}};
  if (machine.picture->jobs_problem) return {{"Jobs are unknown: ", kAlarm}, {*machine.picture->jobs_problem}};
  return {};
}

}  // namespace gpuyard::top
