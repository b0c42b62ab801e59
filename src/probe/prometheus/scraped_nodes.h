#pragma once

#include <map>

#include "model/job.h"
#include "model/node_status.h"
#include "probe/prometheus/prometheus.h"

namespace gpuyard {

using NodeStatuses = std::map<std::string, NodeStatus, std::less<>>;

/// The nodes that were scraped within the window, each as of its last sample. The metrics name no processes.
NodeStatuses read_nodes(const Prometheus& prometheus, Window window);

/// Only their names, and the times of their last samples.
NodeStatuses list_nodes(const Prometheus& prometheus, Window window);

/// Enters a running part as the holder of its GPUs.
void add_holder(const Job& part, NodeStatuses& nodes);

/// The usual time between two scrapes of a node, once there have been two.
std::optional<Duration> read_scrape_interval(const Prometheus& prometheus, WallTime time);

}  // namespace gpuyard
