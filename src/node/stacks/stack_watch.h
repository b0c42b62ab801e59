#pragma once

#include "formats/config.h"
#include "jobs/live_job.h"
#include "node/host.h"
#include "node/stacks/underuse.h"
#include "server/background.h"

namespace gpuyard {

/// Has stacks sampled in the jobs whose GPUs are under-used, and in those that somebody asks about.
class StackWatch {
 public:
  using Jobs = std::function<std::vector<LiveJob*>()>;
  using WrapperOf = std::function<std::optional<Pid>(const Job&)>;
  using Done = std::function<void(Result<Profile>)>;

  StackWatch(Host& host, const Config& config, Jobs jobs, WrapperOf wrapper_of)
      : host_(host),
        config_(config),
        jobs_(std::move(jobs)),
        wrapper_of_(std::move(wrapper_of)),
        thread_(host.loop()) {}

  /// Call before the jobs are sampled: it hands them their stacks.
  void collect();
  /// Call after that.
  void steer();

  /// Samples every process of the job for that long, whatever its load. Throws Failure.
  void observe(LiveJob& live, Duration time, Done done);

 private:
  struct Observer {
    std::string job_id;
    Instant since;
    ProfileBuilder stacks;
    Done done;
  };
  struct Watched {
    Underuse underuse;
    Duration elapsed{};  // The job's, at the last sample.
    std::optional<Instant> wanted_since;
    Instant last_wanted;
    std::unique_ptr<StackSampler> sampler;
    std::map<std::uint64_t, Observer> observers;
  };

  void collect(LiveJob& live, Watched& watched);
  void order(LiveJob& live, Watched& watched);
  void answer(Observer& observer, std::string_view why_none) const;
  void keep_observing(JobKey job, std::uint64_t number, Instant until);
  void look_for_mount(const LiveJob& live);
  [[nodiscard]] LiveJob* find(JobKey job) const;

  Host& host_;
  const Config& config_;
  Jobs jobs_;
  WrapperOf wrapper_of_;
  Background thread_;
  std::map<JobKey, Watched> watched_;
  std::size_t samplers_ = 0;
  std::uint64_t last_observer_ = 0;
  std::size_t mount_turn_ = 0;
};

}  // namespace gpuyard
