#pragma once

#include <map>

#include "node/stacks/stack_sampler.h"
#include "probe/process_reader.h"

namespace gpuyard {

/// What the samplers of one daemon have in common.
struct SamplerChildren {
  std::optional<std::pair<Uid, Gid>> user;  // Who they run as, if the daemon is root.
  std::vector<Pid> ending;                  // To be reaped. One that is stuck in a read can outlast SIGKILL.
};

/// Opens a job's processes, and hands them to a child without privileges, which alone reads them.
///
/// Each job has a child of its own. So a read that hangs holds up no other job, and a flaw in the parser shows nobody
/// another user's memory.
class SystemStackSampler : public StackSampler {
 public:
  SystemStackSampler(const ProcessReader& processes, std::shared_ptr<SamplerChildren> children, Setup setup)
      : processes_(processes), children_(std::move(children)), setup_(setup) {}
  SystemStackSampler(const SystemStackSampler&) = delete;
  SystemStackSampler& operator=(const SystemStackSampler&) = delete;
  ~SystemStackSampler() override { end_child(); }

  void follow(const StackOrder& order) override;
  std::vector<StackReport> take_reports() override;

 private:
  enum class State { kNew, kNotCalledPython, kHandedOver, kUnreadable };
  struct Known {
    std::uint64_t image = 0;
    State state = State::kNew;
    int attempts = 0;
  };

  State hand_over(ProcessId process, Known& known);
  State refuse(std::string problem);
  bool start_child();
  void end_child();

  const ProcessReader& processes_;
  std::shared_ptr<SamplerChildren> children_;
  Setup setup_;
  std::map<ProcessId, Known> known_;
  std::optional<StackOrder> sent_;
  std::optional<Pid> child_;
  UniqueFd socket_;
  int failures_ = 0;
  std::string problem_;
};

}  // namespace gpuyard
