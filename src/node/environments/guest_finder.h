#pragma once

#include "jobs/environment.h"
#include "node/environments/process_watch.h"

namespace gpuyard {

using LiveEnvironments = std::map<JobKey, Environment>;

/// Finds the processes that belong to an environment though they descend from none of its members: containers and
/// Jupyter kernels.
///
/// A container's processes have another user and another parent, so only a ticket ties them to an environment. Its
/// owner alone can get one, and whoever starts the container must pass it in. A kernel has its id among its arguments.
class GuestFinder {
 public:
  struct NewHolder {
    JobKey job{};
    Holder holder;
  };

  /// `wake` is called when `follow` has something to take in.
  GuestFinder(Host& host, ProcessWatch& processes, EventLoop::Task wake)
      : host_(host), processes_(processes), wake_(std::move(wake)), thread_(host.loop()) {}

  /// Call after a discovery. Redeems the tickets that have been shown, looks for more, and returns the guests that are
  /// to become holders.
  std::vector<NewHolder> follow(LiveEnvironments& environments);
  /// Starts a search for each kernel that the environment lacks.
  void look_for_kernels(const Environment& environment);

  [[nodiscard]] bool has_news() const { return shown_.has_value() || !kernels_.empty(); }
  /// `docker run -d` may be gone before its container's command has started, and so before the ticket can be read.
  [[nodiscard]] bool may_find_container(const Environment& environment, Duration searched) const;
  [[nodiscard]] bool is_running(const std::string& container) const { return containers().contains(container); }

 private:
  /// The processes of each container, oldest first.
  using Containers = std::map<std::string, std::set<ProcessId>>;

  struct ShownTicket {
    std::string container;
    ProcessId first_process;
    std::string secret;
  };

  [[nodiscard]] Containers containers() const;
  void follow_containers(LiveEnvironments& environments, std::vector<NewHolder>& holders);
  void redeem(LiveEnvironments& environments, const ShownTicket& shown);
  void read_tickets(Containers containers);

  Host& host_;
  ProcessWatch& processes_;
  EventLoop::Task wake_;
  Background thread_;
  std::optional<std::vector<ShownTicket>> shown_;
  std::vector<NewHolder> kernels_;
  bool reads_tickets_ = false;
  bool has_young_containers_ = false;  // They may yet show a ticket.
};

}  // namespace gpuyard
