#include "model/gpu_fitness.h"

#include "base/text.h"

namespace gpuyard {
namespace {

using ProblemKind = HealthProblem::Kind;

constexpr int kOffTheBusXid = 79;

/// Those for which NVIDIA's Xid catalogue asks for a reset or a reboot, and those that tell of damaged memory. A
/// program can cause 109, so that one counts only through the recovery action that follows a grave case.
constexpr auto kGraveXids = std::to_array<Named<int>>({{46, "the GPU stopped processing"},
                                                       {48, "double-bit memory error"},
                                                       {62, "its microcontroller halted"},
                                                       {63, "memory was marked for repair"},
                                                       {64, "a repair of memory failed"},
                                                       {kOffTheBusXid, "it fell off the bus"},
                                                       {94, "contained memory error"},
                                                       {95, "uncontained memory error"},
                                                       {110, "security fault"},
                                                       {119, "its firmware timed out"},
                                                       {120, "its firmware failed"},
                                                       {136, "link training failed"},
                                                       {140, "unrecovered memory error"},
                                                       {143, "it failed to initialise"},
                                                       {156, "a part of it was retired"},
                                                       {158, "fatal timeout"},
                                                       {171, "uncorrectable DRAM error"},
                                                       {172, "uncorrectable SRAM error"}});

constexpr const char* kRebootRemedy = "once the machine's jobs have ended, reboot it";

std::string reset_remedy(int index) {
  return fmt::format(
      "once its jobs have ended, stop the daemon, run `nvidia-smi --gpu-reset -i {}` as root, and start the daemon "
      "again; or reboot",
      index);
}

void add_recovery_action(RecoveryAction action, int index, std::vector<HealthProblem>& problems) {
  switch (action) {
    case RecoveryAction::kNone:
      break;
    case RecoveryAction::kReset:
    case RecoveryAction::kDrainAndReset:
      problems.push_back({ProblemKind::kNeedsReset, "the driver asks for a reset", reset_remedy(index)});
      break;
    case RecoveryAction::kReboot:
      problems.push_back({ProblemKind::kNeedsReboot, "the driver asks for a reboot", kRebootRemedy});
      break;
    case RecoveryAction::kDrainPeers:
      problems.push_back({ProblemKind::kDrainPeers, "the driver asks for traffic between GPUs to stop",
                          "let the jobs that use several GPUs end; the driver then says whether it needs more"});
      break;
    case RecoveryAction::kUnknown:
      problems.push_back({ProblemKind::kUnknownAction,
                          "the driver asks for a recovery action that gpuyard does not know",
                          fmt::format("see `nvidia-smi -q -i {}`", index)});
      break;
  }
}

void add_slow_link(const HardwareReading& card, std::vector<HealthProblem>& problems) {
  std::vector<std::string> shortfalls;
  if (card.link_width && card.max_link_width && *card.link_width < *card.max_link_width)
    shortfalls.push_back(fmt::format("{} of {} lanes", *card.link_width, *card.max_link_width));
  if (card.link_generation && card.max_link_generation && *card.link_generation < *card.max_link_generation)
    shortfalls.push_back(fmt::format("generation {} of {}", *card.link_generation, *card.max_link_generation));
  if (shortfalls.empty()) return;
  problems.push_back({ProblemKind::kSlowLink, "under load its PCIe link ran with " + join(shortfalls, " and "),
                      "unless its slot is built so, check the GPU's seat, its riser and the BIOS"});
}

HealthProblem xid_problem(int code, int index) {
  return {ProblemKind::kXid, fmt::format("Xid {}: {}", code, grave_xid_text(code).value_or("see dmesg")),
          code == kOffTheBusXid ? kRebootRemedy
                                : fmt::format("{}. If it is unfit after the reset, run `gpuyard health --clear {}`",
                                              reset_remedy(index), index)};
}

/// Nothing where the fault may be gpuyard's own: it has no access to the card, or none to the driver.
std::optional<HealthProblem> silence_of(const DriverView& driver, const Gpu& card) {
  if (driver.faulty && (card.reading || card.problem == driver.problem))
    return HealthProblem{ProblemKind::kDriver, driver.problem};
  if (card.problem == driver.problem) return std::nullopt;
  if (card.health == GpuHealth::kLost) return HealthProblem{ProblemKind::kLost, card.problem};
  if (card.health == GpuHealth::kHung) return HealthProblem{ProblemKind::kHung, card.problem};
  return std::nullopt;
}

std::string_view need_text(std::span<const HealthProblem> problems) {
  if (problems.front().kind == ProblemKind::kRemapFailed) return "it needs service";
  if (problems.front().kind == ProblemKind::kDrainPeers) return "it needs a pause";
  const bool needs_reboot = std::ranges::any_of(problems, [](const HealthProblem& problem) {
    return problem.kind == ProblemKind::kNeedsReboot ||
           (problem.kind == ProblemKind::kXid && problem.text == xid_problem(kOffTheBusXid, 0).text);
  });
  return needs_reboot ? "it needs a reboot" : "it needs a reset";
}

}  // namespace

std::optional<std::string_view> grave_xid_text(int code) {
  const auto* const found = std::ranges::find(kGraveXids, code, &Named<int>::value);
  return found == kGraveXids.end() ? std::nullopt : std::optional{found->name};
}

const Gpu& card_of(const DriverView& driver, const Gpu& gpu) {
  const Gpu* card = gpu.identity.mig ? find_gpu(driver.gpus, gpu.identity.mig->parent_uuid) : nullptr;
  return card == nullptr ? gpu : *card;
}

std::vector<HealthProblem> reported_problems(const Gpu& card) {
  if (!card.reading) return {};
  const HardwareReading& hardware = card.reading->hardware;
  const int index = card.identity.index;
  std::vector<HealthProblem> problems;
  if (hardware.remap_failed.value_or(false)) {
    problems.push_back({ProblemKind::kRemapFailed, "a row of its memory could not be remapped",
                        "no reset repairs that: ask its vendor to test or replace it"});
  }
  add_recovery_action(hardware.recovery_action.value_or(RecoveryAction::kNone), index, problems);
  if (const std::uint64_t errors = hardware.uncorrected_errors.value_or(0); errors > 0)
    problems.push_back(
        {ProblemKind::kUncorrectedErrors, counted(errors, "uncorrectable ECC error"), reset_remedy(index)});
  if (hardware.remap_pending.value_or(false))
    problems.push_back({ProblemKind::kRemapPending, "a row remap is pending", reset_remedy(index)});
  if (hardware.retirement_pending.value_or(false))
    problems.push_back({ProblemKind::kRetirementPending, "a page retirement is pending", reset_remedy(index)});
  add_slow_link(hardware, problems);
  if (hardware.unreadable_instances > 0) {
    problems.push_back({ProblemKind::kUnreadableInstances,
                        fmt::format("{} of its MIG instances cannot be read, and so cannot be watched or booked",
                                    hardware.unreadable_instances),
                        "run `nvidia-smi -L` as root, which makes missing files in /dev/nvidia-caps, and allow the "
                        "daemon those devices"});
  }
  return problems;
}

std::vector<HealthProblem> health_problems(const DriverView& driver, const Gpu& gpu, const CardRecord& record) {
  const Gpu& card = card_of(driver, gpu);
  std::vector<HealthProblem> problems = reported_problems(card);
  for (HealthProblem& problem : problems) {
    if (std::ranges::count(record.accepted, problem.text) > 0) problem.kind = ProblemKind::kAccepted;
  }
  for (const int code : record.xids) problems.push_back(xid_problem(code, card.identity.index));
  if (auto silence = silence_of(driver, card)) problems.push_back(std::move(*silence));
  // An instance that is listed is not what that warning is about.
  if (gpu.identity.mig)
    std::erase_if(problems, [](const HealthProblem& one) { return one.kind == ProblemKind::kUnreadableInstances; });
  std::ranges::stable_sort(problems, {}, &HealthProblem::kind);
  return problems;
}

std::optional<std::string> unfitness_text(std::span<const HealthProblem> problems) {
  if (problems.empty() || !problems.front().makes_unfit()) return std::nullopt;
  // These texts say what to do.
  const bool is_silent = problems.front().kind <= ProblemKind::kDriver;
  std::vector<std::string> evidence;
  for (const HealthProblem& problem : problems.subspan(is_silent ? 1 : 0)) {
    if (problem.makes_unfit()) evidence.push_back(problem.text);
  }
  constexpr std::size_t kMostNamed = 4;
  if (evidence.size() > kMostNamed) {
    evidence[kMostNamed - 1] = fmt::format("and {} more", evidence.size() - kMostNamed + 1);
    evidence.resize(kMostNamed);
  }
  const std::string verdict{is_silent ? problems.front().text : need_text(problems)};
  return evidence.empty() ? verdict : fmt::format("{} ({})", verdict, join(evidence, "; "));
}

}  // namespace gpuyard
