#pragma once

#include <functional>
#include <set>
#include <span>

#include "model/enforcement.h"
#include "model/sharing.h"

namespace gpuyard {

/// The rules in force, and what is known of those that they apply to.
struct Rulebook {
  Policy policy;
  std::function<bool(Uid)> spares_user = [](Uid) { return false; };
  std::function<bool(const GpuUse&)> spares_program = [](const GpuUse&) { return false; };
  std::function<std::optional<Quota>(Uid)> quota = [](Uid) { return std::nullopt; };
  Uid daemon = kRoot;         // Any other user's can signal only that user's processes.
  bool only_booked = false;   // Work that nobody booked through this daemon is none of its business.
  std::set<ProcessId> dying;  // Already signalled, so as good as gone.
};

/// Whether the GPU's reading is recent enough to act on.
bool is_fresh(const GpuStatus& gpu);
std::string label_of(const GpuStatus& gpu);
/// `process 12 (python)`, `processes 12 (python), 13 (python) and 6 more`
std::string processes_text(std::span<const Offender> processes);

/// One look at the machine, as every rule needs it.
class Inspection {
 public:
  using Uses = std::vector<const GpuUse*>;

  Inspection(const Sharing& sharing, const Rulebook& rules) : sharing(sharing), rules(rules) {}

  [[nodiscard]] const EnvironmentStatus* environment_of(const GpuUse& use) const;
  /// Null unless its reading is fresh.
  [[nodiscard]] const GpuStatus* fresh_gpu(const std::string& uuid) const;
  /// The processes on a GPU that the rules apply to, newest first.
  [[nodiscard]] Uses suspects(const GpuStatus& gpu) const;
  [[nodiscard]] Offender offender(const GpuUse& use) const;
  /// Why no rule may signal it; empty if they may.
  [[nodiscard]] std::string immunity(const GpuUse& use) const;
  /// Whether an earlier breach is going to stop it.
  [[nodiscard]] bool is_doomed(const GpuUse& use) const { return doomed_.contains(use.process); }

  /// Makes the process one of the breach's offenders, and one to stop unless it is immune.
  void condemn(Breach& breach, const GpuUse& use) const;
  /// Has the breach take the GPU from the environment. False if there is no reading to act on.
  bool take_back(Breach& breach, const EnvironmentStatus& environment, const std::string& uuid, bool with_processes);
  void add(Breach breach);

  const Sharing& sharing;
  const Rulebook& rules;
  std::vector<Breach> breaches;

 private:
  std::set<ProcessId> doomed_;
};

Breach breach_by(const EnvironmentStatus& environment, Rule rule, Strictness strictness);

/// Of sizes that are newest first, the places of those that must go to free `excess`: the newest, less any that the
/// rest make needless. None if not even all would do.
std::vector<std::size_t> fewest_newest(std::span<const Bytes> sizes, Bytes excess);

}  // namespace gpuyard
