#pragma once

#include "service/job_requests.h"
#include "view/cluster_watch.h"

namespace gpuyard {

/// Answers for a whole cluster, and changes nothing.
class ViewRequests : public Requests {
 public:
  ViewRequests(ClusterWatch& cluster, Archive& archive, const Config& config, Links links)
      : Requests(archive, config, std::move(links)), cluster_(cluster) {}

 private:
  bool answer(std::string_view op, const Call& call) override;
  void introduce(Pong& pong) override;
  std::vector<JobUpdate> take_updates(std::optional<std::string_view> /*id*/) override { return {}; }
  std::vector<Job> charged_now() override { return cluster_.running(); }
  Silence silence() override { return cluster_.silence(); }
  void look_for(const JobChoice& choice, const Ready& ready) override;

  ClusterWatch& cluster_;
};

}  // namespace gpuyard
