#pragma once

#include <functional>

#include "api/client.h"
#include "cli/arguments.h"
#include "cli/booking/framework_settings.h"

// What every command that books GPUs has in common.

namespace gpuyard {

constexpr const char* kFractionHelp = "Book only this much of each GPU's memory, such as 4GiB; compute is still shared";

/// `SET:INHERITED`: the CUDA_VISIBLE_DEVICES that gpuyard has set, and the GPUs that it named before.
constexpr const char* kDevicesVariable = "GPUYARD_DEVICES";

/// `--index`, `--gpu-type`, `--min-memory` and `--over-subscribe`.
class ChoiceFlags {
 public:
  enum class Crowding { kOffered, kNotOffered };

  explicit ChoiceFlags(Arguments& arguments, Crowding crowding = Crowding::kOffered);

  /// After parsing. Throws Failure on a value that cannot be read.
  [[nodiscard]] GpuChoice choice() const;

 private:
  std::optional<std::string> index_;
  std::optional<std::string> gpu_type_;
  std::optional<std::string> min_memory_;
  bool over_subscribe_ = false;
};

/// Those, `--wait` and `--time`.
class TermsFlags {
 public:
  explicit TermsFlags(Arguments& arguments);

  [[nodiscard]] Terms terms() const;

 private:
  ChoiceFlags choice_;
  std::optional<std::string> time_;
  bool wait_ = false;
};

/// The value of `--gpus`. Throws Failure if it contradicts `--index`.
std::uint16_t parse_gpu_count(const std::string& text, const GpuChoice& choice);

/// Inside a Slurm job, its GPUs as Slurm has told them.
std::optional<std::vector<std::string>> slurm_gpus();

/// The GPUs that an inherited CUDA_VISIBLE_DEVICES names, as under another scheduler or a lab's rule. Where gpuyard has
/// set that, those that it named before. Empty inside a Slurm job.
std::vector<std::string> inherited_gpus();
/// Whether Slurm copied an environment's variables into this job, whose GPUs are Slurm's to set.
bool booked_outside_slurm_job();

/// Asks until the request is granted or refused. Its place in line and the daemon's notes go to stderr.
Result<Grant> await_grant(Client& client, const std::string& request_line);
/// Likewise, but they go to `tell`.
Result<Grant> await_grant(Client& client, const std::string& request_line,
                          const std::function<void(const std::string& text, bool in_line)>& tell);

/// Says in one line which of these processes keep the job's booking, and how to end them.
void say_what_is_left(const std::string& job_id, std::span<const Pid> members);

/// What a grant changes in this process's variables: `NAME=value` sets and `NAME` unsets. It puts the shims first on
/// the PATH, and leaves alone a framework's setting that is the user's own. `program` is the one that is about to be
/// run.
std::vector<std::string> variable_changes(const Grant& grant, const std::string& program = "");

/// The folder of the programs that stand in for `nvidia-smi` and the like inside an environment.
std::string shim_folder();
/// It, and before it a folder beneath it for each container engine that is installed: `command -v podman` must not
/// find a wrapper around nothing.
std::vector<std::string> shim_folders();

}  // namespace gpuyard
