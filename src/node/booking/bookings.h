#pragma once

#include "model/privacy.h"
#include "node/booking/waiting_room.h"
#include "node/environments/environments.h"
#include "server/control_server.h"
#include "server/links.h"
#include "service/accounts.h"

namespace gpuyard {

/// Answers the requests that book GPUs and change environments. Those that fail at once throw Failure.
class Bookings {
 public:
  static constexpr const char* kLastIdSetting = "last_environment";
  /// Told once the change is on disk.
  using Done = std::function<void(Result<Grant>)>;

  /// What it needs of the node.
  struct Services {
    std::function<Snapshot()> snapshot;
    std::function<NodeStatus(const Snapshot&)> survey;
    std::function<JobKey()> new_key;
    /// The id of the Slurm job that a process is in; empty if there is none. An error if it needs one to have GPUs.
    std::function<Result<std::string>(Pid)> slurm_job_around;
    /// The job has given these GPUs up, and goes on.
    std::function<void(JobUpdate)> on_giving_up;
  };

  struct Setup {
    Limits limits;
    Links links;
    std::vector<std::string> job_variables;
    std::int64_t last_id = 0;
    Privacy privacy;
    std::string node;
  };

  Bookings(const EventLoop& loop, Accounts& accounts, Archive& archive, Environments& environments, Setup setup,
           Services services);

  void book(const Caller& caller, const BookRequest& request, const Done& done);
  void activate(const Caller& caller, const ActivateRequest& request, const Done& done);
  void configure(const Caller& caller, const ConfigureRequest& request, const Done& done);
  void attach(const Caller& caller, const AttachRequest& request, const Done& done);
  void detach(const Caller& caller, const DetachRequest& request, const Done& done);
  void extend(const Caller& caller, const ExtendRequest& request, const Done& done);
  void expect_container(const Caller& caller, const ContainerRequest& request, const Done& done);
  Grant look_up(const Caller& caller, const EnvironmentRequest& request);
  Departures deactivate(const Caller& caller, const DeactivateRequest& request);
  Departures release(const Caller& caller, const ReleaseRequest& request);

  // For the admin's rules. They do nothing if the environment has ended.
  void release(std::string_view id, std::string remark);
  void take_back(std::string_view id, const std::string& uuid);
  void note(std::string_view id, std::string_view kind, std::string text);
  std::vector<ProcessId> members(std::string_view id);
  /// Absent until the user's account has been looked up.
  std::optional<Quota> quota_of(Uid user);

  WaitingRoom& waiting_room() { return waiting_room_; }

 private:
  /// What an environment, old or new, is to become.
  struct Application {
    Process asker;
    Uid owner{};
    Environment* environment = nullptr;
    EnvironmentConfig config;
    std::string name;  // In the line.
    Terms terms;
    std::size_t gpus = 0;   // At least, in all.
    EventLoop::Task again;  // Makes the same request anew.
  };

  struct Decision {
    std::vector<Gpu> more;
    bool simulated = false;
    std::string slurm_job;
    std::vector<std::string> notes;
  };

  /// Gives the environment to change, a new one or a joined one, and how to take that back.
  using Admit = std::function<std::pair<Environment*, EventLoop::Task>()>;

  Environment& find(const Caller& caller, const Target& target);
  Environment& find_own(const Caller& caller, const Target& target);
  static Process asking_process(const Caller& caller);
  Asker asker_for(const Application& application, const Demand& demand);
  bool stays_in_line(const Process& asker, const Terms& terms, const EventLoop::Task& again, const Done& done);
  void apply(const Application& application, const Admit& admit, const Done& done);
  /// Absent if it must wait in line.
  Result<std::optional<Decision>> decide(const Application& application);
  void carry_out(Environment& environment, const Application& application, const Decision& decision);
  Environment& create(const Application& application, std::string eid, Pid first_process, std::string_view command);
  void give_up(Environment& environment, std::span<const std::string> uuids);
  void acknowledge(Environment& environment, std::vector<std::string> notes, EventLoop::Task undo, const Done& done);
  Grant grant_of(const Environment& environment);
  Departures::From departure_from(const Job& job, std::size_t processes_on_gpus);

  EventLoop loop_;
  Accounts& accounts_;
  Archive& archive_;
  Environments& environments_;
  Setup setup_;
  Services services_;
  WaitingRoom waiting_room_;
};

}  // namespace gpuyard
