#pragma once

#include "node/enforcement/enforcer.h"
#include "node/node.h"
#include "service/job_requests.h"

namespace gpuyard {

/// Answers what needs this machine: bookings, rules, Slurm's hooks and the GPUs.
class NodeRequests : public Requests {
 public:
  NodeRequests(EventLoop loop, Node& node, Enforcer& enforcer, Archive& archive, Accounts& accounts, Links links);

 private:
  using Operation = void (NodeRequests::*)(const Call&);

  bool answer(std::string_view op, const Call& call) override;
  void introduce(Pong& pong) override;
  std::vector<JobUpdate> take_updates(std::optional<std::string_view> id) override { return node_.take_updates(id); }
  std::vector<Job> charged_now() override;
  std::vector<JobReport> waiting_jobs() override;

  void attempt(Operation operation, const Call& call);
  bool wait_for_driver(Operation operation, const Call& call, bool (*ready)(const DriverView&));
  void reply_once_saved(const Call& call, std::string reply);

  template <class Request, void (Bookings::*Change)(const Caller&, const Request&, const Bookings::Done&)>
  void change(const Call& call);
  void environment(const Call& call);
  void deactivate(const Call& call);
  void release(const Call& call);
  void sharing(const Call& call);
  template <class Request, Enforced (Enforcer::*Act)(Uid, const Request&)>
  void enforce(const Call& call);
  void incidents(const Call& call);
  void finish(const Call& call);
  void mark(const Call& call);
  void container(const Call& call);
  void task_epilog(const Call& call);
  void epilog(const Call& call);
  void node(const Call& call);
  void nodes(const Call& call);
  void usage(const Call& call);

  EventLoop loop_;
  Node& node_;
  Enforcer& enforcer_;
  Accounts& accounts_;
};

}  // namespace gpuyard
