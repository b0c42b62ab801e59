#include "node/node_metrics.h"

#include "metrics/job_families.h"

namespace gpuyard {

NodeMetrics::NodeMetrics(const EventLoop& loop, Node& node, Archive& archive, Accounts& accounts)
    : node_(node),
      archive_(archive),
      exporter_(
          loop, accounts, node.name(), [&node]() -> const DriverView& { return node.last_driver(); },
          node.config().interval, node.config().metrics),
      ended_(node.config().metrics.keep_ended) {
  node_.when_job_ends([this](const Job& job) { keep_ended_job(job); });
  recall_ended_jobs(node.config().metrics.keep_ended);
}

/// Its findings follow, once the history has them.
void NodeMetrics::keep_ended_job(const Job& job) {
  const Instant ended = instant_now();
  ended_.add(job, ended);
  const auto judged = std::make_shared<Job>(job);
  archive_.submit(
      [judged](History& history) {
        const auto stored = history.search().find({.id = judged->id, .at = judged->start, .cluster = judged->cluster});
        if (stored && stored->key == judged->key) judged->findings = stored->findings;
        return "";
      },
      [this, judged, ended](const Result<std::string>& /*result*/) {
        if (judged->findings) ended_.add(std::move(*judged), ended);
      });
}

/// Those that ended just before a restart, or while there was no daemon.
void NodeMetrics::recall_ended_jobs(Duration keep) {
  const auto recent = std::make_shared<std::vector<Job>>();
  archive_.submit(
      [recent, since = wall_now() - keep](History& history) {
        *recent = history.search().list({.since = since, .limit = EndedJobs::kMost}).jobs;
        return "";
      },
      [this, recent](const Result<std::string>& /*result*/) {
        for (Job& job : *recent) {
          if (!job.end) continue;
          const Instant ended = instant_now() - std::max(Duration{}, wall_now() - *job.end);
          ended_.add(std::move(job), ended);
        }
      });
}

void NodeMetrics::sample() {
  ended_.expire(instant_now());
  exporter_.sample([this] { node_.sample(); });
}

void NodeMetrics::scrape(const ControlServer::Reply& reply) {
  exporter_.answer(reply, [this] { return page(); });
}

std::string NodeMetrics::page() {
  const NodeStatus status = node_.status();
  std::vector<RunningJob> running;
  for (const LiveJob* live : node_.live_jobs()) running.push_back({&live->job(), &live->latest()});
  const BookkeepingHealth bookkeeping{.history_failing = archive_.failing(),
                                      .history_backlog = archive_.backlog(),
                                      .running_jobs = running.size(),
                                      .ended_jobs_dropped = ended_.dropped()};
  return exporter_.page({status.gpus, bookkeeping},
                        [&](Exposition& page) { write_job_families(running, ended_, page); });
}

}  // namespace gpuyard
