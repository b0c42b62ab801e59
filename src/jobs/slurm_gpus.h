#pragma once

#include "jobs/slurm_job.h"
#include "model/slurm_gpus.h"

namespace gpuyard {

/// The kind of the event that says that a job has another GPU than it was first charged.
constexpr std::string_view kGpuMappingEvent = "gpu-mapping";

/// Decides which GPUs each Slurm job of a node has. Slurm's numbering gives the first guess, and evidence outranks it:
/// a UUID from Slurm, the devices that the job's cgroup may open, and where its processes are. What a job's owner can
/// make up never changes another job.
class SlurmGpus {
 public:
  /// The node at one moment.
  struct Scene {
    std::span<SlurmJob* const> jobs;
    const Snapshot& snapshot;
  };

  /// A new numbering drops the corrections of the old one, and leaves running jobs as they are.
  void set_numbering(const GpuNumbering& numbering);

  /// Gives a job the GPUs of its Slurm list. Where Slurm gave a GPU to several jobs (shards, MPS), each is charged only
  /// its own processes.
  void give_listed(SlurmJob& job, Scene scene);
  /// `closed` are the UUIDs of the GPUs that the job's cgroup may not open.
  void learn_closed(SlurmJob& job, std::vector<std::string> closed, Scene scene);
  /// The job's processes are on these GPUs. One that the job cannot have been given is left to count as a wrong GPU.
  void learn_use(SlurmJob& job, std::span<const Gpu* const> used, Scene scene);

  [[nodiscard]] std::vector<GpuCorrection> corrections() const;
  /// Lines for the log, since the last call.
  std::vector<std::string> take_remarks() { return std::exchange(remarks_, {}); }

 private:
  using Grant = SlurmJob::Grant;

  void guess(SlurmJob& job, Grant& grant, Scene scene) const;
  void rule_out_closed(SlurmJob& job, Scene scene);
  void learn_new_use(SlurmJob& job, const Gpu& gpu, Scene scene);
  Grant* grant_to_give_up(SlurmJob& job, const Gpu& gpu, Scene scene) const;
  void correct(SlurmJob& job, Grant& grant, const Gpu& gpu, std::string_view evidence, Scene scene);
  void correct_others(const SlurmJob& job, const Grant& grant, const std::string& given_up, Scene scene) const;
  void teach(const Grant& grant, std::string_view evidence, Scene scene);
  [[nodiscard]] Confinement confinement_of(const SlurmJob& job) const;
  [[nodiscard]] bool speaks_for_others(const SlurmJob& job) const;
  [[nodiscard]] bool is_slurms(const std::string& uuid) const { return std::ranges::count(order_, uuid) > 0; }

  GpuNumbering numbering_;
  std::vector<std::string> order_;  // UUIDs by Slurm's index, as corrected.
  std::map<std::size_t, GpuCorrection> corrections_;
  std::vector<std::string> remarks_;
};

}  // namespace gpuyard
