#pragma once

#include "api/client.h"
#include "api/nodes_messages.h"
#include "api/waste_messages.h"
#include "cli/arguments.h"
#include "cli/reports/web_client.h"

namespace gpuyard {

/// Asks about jobs and GPUs: this machine's daemon, or `[client] url`. docs/reference/security.md says which.
class HistoryClient {
 public:
  /// Declares the flags that choose, so it must outlive their parsing.
  explicit HistoryClient(Arguments& arguments);

  /// The id that `last` stands for where a cluster view is asked, which does not know who asks. A daemon does.
  std::string spelled_out(const std::string& id);

  /// For a command that speaks for the whole site: asks GPUYARD_SOCKET, or else the address, and never a personal
  /// daemon.
  void prefer_view();

  // The replies are JSON, but for the series' CSV. Each throws Failure.
  std::string jobs(const JobsRequest& request);
  std::string waste(const WasteRequest& request);
  std::string report(const JobChoice& job, bool without_code = false);
  /// Without the names from its code. The fault is kPending where `report` would wait.
  Result<std::string> report_without_waiting(const JobChoice& job);
  /// Whether a view says that a scrape is still to come that could show the job as it was then.
  bool awaits_scrape(JobChoice job, WallTime then);
  std::string series(const JobChoice& job);
  std::string series_csv(const JobChoice& job);
  /// Only the job's own node has its stacks.
  Result<std::string> profile(const JobChoice& job) { return daemon_.ask(ProfileRequest{job}); }
  /// A machine that is no login node answers these two itself.
  Result<std::string> node(const NodeRequest& request);
  Result<std::string> nodes();

 private:
  using AskDaemon = std::function<Result<std::string>()>;

  std::string ask(const AskDaemon& ask_daemon, const std::string& route, std::string_view job_id = {});
  Result<std::string> ask_once(const AskDaemon& ask_daemon, const std::string& route, std::string_view job_id);
  Result<std::string> ask_about_gpus(const AskDaemon& ask_daemon, const std::string& route);

  bool only_local_ = false;
  bool only_view_ = false;
  Locations locations_ = chosen_locations();
  Client daemon_{locations_};
};

}  // namespace gpuyard
