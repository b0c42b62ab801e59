#pragma once

#include "daemon/enforcement/enforcer.h"
#include "daemon/links.h"
#include "daemon/node.h"

namespace gpuyard {

/// Answers the control protocol.
class Requests {
 public:
  Requests(EventLoop loop, Node& node, Enforcer& enforcer, Archive& archive, Accounts& accounts, Links links);

  void handle(const Caller& caller, const std::string& line, const ControlServer::Reply& reply);
  /// When somebody last asked for anything.
  [[nodiscard]] Instant last_use() const { return last_use_; }

 private:
  struct Call {
    Caller caller;
    std::shared_ptr<const JsonDocument> request;
    ControlServer::Reply reply;
    Instant received;
  };
  using Operation = void (Requests::*)(const Call&);

  void dispatch(const Call& call);
  void attempt(Operation operation, const Call& call);
  bool wait_for_driver(Operation operation, const Call& call, bool (*ready)(const DriverView&));
  void reply_once_saved(const Call& call, std::string reply);
  void ask_history(const Call& call, std::vector<JobUpdate> updates, Archive::Work work);
  void ask_about_job(const Call& call, const JobChoice& choice, std::function<std::string(History&, const Job&)> work);
  void report_on(const Call& call, const JobChoice& choice);

  void ping(const Call& call);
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
  void task_epilog(const Call& call);
  void epilog(const Call& call);
  void jobs(const Call& call);
  void report(const Call& call);
  void series(const Call& call);
  void export_csv(const Call& call);
  void node(const Call& call);
  void usage(const Call& call);
  void waste(const Call& call);
  void owners(const Call& call);

  EventLoop loop_;
  Node& node_;
  Enforcer& enforcer_;
  Archive& archive_;
  Accounts& accounts_;
  Links links_;
  Instant last_use_ = instant_now();
};

}  // namespace gpuyard
