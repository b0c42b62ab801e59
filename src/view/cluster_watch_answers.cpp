#include <cstring>

#include "base/text.h"
#include "metrics/exposition.h"
#include "view/cluster_watch.h"

namespace gpuyard {

void ClusterWatch::take_nodes(Poll& poll) {
  constexpr Duration kTimeToForgetANode = std::chrono::days{7};
  for (auto& [name, node] : nodes_) node.up = false;
  for (auto& [name, status] : poll.earlier_nodes) nodes_[name] = {std::move(status), false};
  for (auto& [name, status] : poll.nodes) {
    newest_sample_ = std::max(newest_sample_, std::optional{std::min(status.time, *polled_)});
    nodes_[name] = {std::move(status), true};
  }
  std::erase_if(nodes_, [&](const auto& entry) {
    return !entry.second.up && entry.second.status.time < *polled_ - kTimeToForgetANode;
  });
}

NodeList ClusterWatch::nodes() const {
  NodeList list{.is_view = true, .problem = problem_};
  if (newest_sample_) list.age = std::chrono::round<std::chrono::milliseconds>(wall_now() - *newest_sample_);
  for (const auto& [name, node] : nodes_) {
    NodeSummary summary = summary_of(node.status);
    if (!node.up) summary = {.node = name, .up = false, .gpus = summary.gpus, .simulated = summary.simulated};
    list.nodes.push_back(std::move(summary));
  }
  std::ranges::sort(list.nodes, [](const NodeSummary& one, const NodeSummary& other) {
    return ::strverscmp(one.node.c_str(), other.node.c_str()) < 0;
  });
  return list;
}

Silence ClusterWatch::silence() const {
  Silence silence{problem_};
  for (const auto& [name, node] : nodes_) {
    if (!node.up) silence.nodes.insert(name);
  }
  return silence;
}

Result<NodeStatus> ClusterWatch::node(const std::optional<std::string>& name) const {
  if (nodes_.empty()) {
    if (problem_) return Error{Fault::kUnavailable, *problem_};
    return fail(polled_ ? Fault::kUnavailable : Fault::kStarting,
                "Prometheus has given no node's metrics yet: check that it scrapes their daemons");
  }
  if (!name && nodes_.size() > 1) {
    return fail(Fault::kInvalid, "this is a cluster view of {} nodes: name one, as in `gpuyard gpus --node {}`",
                nodes_.size(), printable(nodes_.begin()->first));
  }
  const auto found = name ? nodes_.find(*name) : nodes_.begin();
  if (found == nodes_.end())
    return fail(Fault::kNotFound, "there is no node {}: `gpuyard gpus` lists them", quote(*name));
  NodeStatus status = found->second.status;
  if (!found->second.up) {
    status.gpus.clear();
    status.driver.problem = fmt::format("Prometheus has had nothing from this node since {}", rfc3339(status.time));
  }
  for (GpuStatus& gpu : status.gpus) gpu.age = std::max(Duration{}, wall_now() - status.time);
  return status;
}

Error ClusterWatch::absence_of(const JobChoice& choice) const {
  const WallTime now = wall_now();
  const std::string job = "job " + quote(choice.id);
  const auto unavailable = [&](std::string_view problem) {
    return fail(Fault::kUnavailable, "{} is not among the stored jobs, and {}", job, problem);
  };
  if (problem_) return unavailable(*problem_);
  if (sweep_problem_ && has_gap_) return unavailable("Prometheus is not answering about the past: " + *sweep_problem_);
  if (std::ranges::any_of(postponed_, [&](const Errand& errand) { return errand.concerns(choice); }))
    return unavailable("Prometheus is not answering about it: " + last_complaint_);
  if (has_gap_ || !errands_concerning(choice).empty())
    return fail(Fault::kPending, "the view is still looking for {} in Prometheus: ask again in a moment", job);

  // The scrape after a job's start shows it, however short it was.
  const WallTime sure_until = newest_sample_.value_or(WallTime{}) - 2 * pace_.scrape_interval - 2s;
  if (choice.at > std::max(sure_until, now - std::max<Duration>(5min, 3 * pace_.scrape_interval)) &&
      choice.at < now + 1min)
    return fail(Fault::kPending, "the scrape that shows {} at that time is still to come: ask again in a few seconds",
                job);
  const WallTime horizon = std::max(now - retention_.jobs, earliest_start_.value_or(now) - 1h);
  if (choice.at && *choice.at < horizon) {
    return fail(Fault::kExpired, "{} has expired: this view has no jobs from before {}", job, rfc3339(horizon));
  }
  return fail(Fault::kNotFound,
              "this view has never seen a {}{}: `gpuyard jobs` lists those it has, and a new one shows after its "
              "first scrape",
              job, choice.at || choice.cluster ? " at that time and place" : "");
}

std::string ClusterWatch::metrics() const {
  Exposition page;
  const auto gauge = [&](std::string_view name, std::string_view help, double value) {
    page.begin_family(name, help);
    page.add({}, {}, value);
  };
  gauge("gpuyard_view_prometheus_up", "1 if the last poll was answered.", polled_ && !problem_ ? 1 : 0);
  gauge("gpuyard_view_poll_duration_seconds", "How long the last poll took.", to_seconds(poll_length_));
  gauge("gpuyard_view_waiting_jobs", "Jobs that are still to be read from Prometheus.",
        static_cast<double>(errands_.size() + postponed_.size() + fetching_.size()));
  gauge("gpuyard_view_history_failing", "1 while the history cannot be saved.", archive_.failing() ? 1 : 0);
  return page.take_text();
}

}  // namespace gpuyard
