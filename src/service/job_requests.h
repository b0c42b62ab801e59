#pragma once

#include "api/nodes_messages.h"
#include "formats/config.h"
#include "server/control_server.h"
#include "server/links.h"
#include "service/archive.h"
#include "service/silence.h"

namespace gpuyard {

/// Answers the part of the control protocol that a node's daemon and a cluster view have in common: what is asked
/// about jobs and nodes. Each of the two says where its newest knowledge is, and answers the rest.
class Requests {
 public:
  Requests(const Requests&) = delete;
  Requests& operator=(const Requests&) = delete;
  virtual ~Requests() = default;

  void handle(const Caller& caller, const std::string& line, const ControlServer::Reply& reply);
  /// When somebody last asked for anything.
  [[nodiscard]] Instant last_use() const { return last_use_; }

 protected:
  struct Call {
    Caller caller;
    std::shared_ptr<const JsonDocument> request;
    ControlServer::Reply reply;
    Instant received;
  };
  /// Is given the error to answer with if the history lacks the job, where "there is no such job" would mislead.
  using Ready = std::function<void(std::optional<Error>)>;

  Requests(Archive& archive, const Config& config, Links links);

  /// Every other operation. False if there is none of that name.
  virtual bool answer(std::string_view op, const Call& call) = 0;
  virtual void introduce(Pong& pong) = 0;
  /// What the history has not heard yet, of one id or of all.
  virtual std::vector<JobUpdate> take_updates(std::optional<std::string_view> id) = 0;
  /// The running parts whose GPUs are charged.
  virtual std::vector<Job> charged_now() = 0;
  virtual Silence silence() { return {}; }
  /// Those who wait in line for GPUs, newest first. They have no id yet.
  virtual std::vector<JobReport> waiting_jobs() { return {}; }
  /// Calls `ready` once the history has all that can be had of the job.
  virtual void look_for(const JobChoice& /*choice*/, const Ready& ready) { ready(std::nullopt); }

  /// Answers with the error, if `operation` throws one.
  static void attempt(const Call& call, const std::function<void()>& operation);
  static JobReport report_for(const Caller& caller, std::span<const JobPart> parts, const Links& links);
  void ask_history(const Call& call, std::vector<JobUpdate> updates, Archive::Work work);
  void report_on(const Call& call, const JobChoice& choice);
  /// For the operation `node`, of either kind of daemon.
  static void reply_with_node(const Call& call, NodeStatus status);

  [[nodiscard]] Archive& archive() const { return archive_; }
  [[nodiscard]] const Links& links() const { return links_; }

 private:
  using Lane = std::pair<Uid, bool>;  // Whether it is the web process's.
  /// The parts come without their series.
  using JobWork = std::function<std::string(History&, std::vector<JobPart>)>;

  void admit(const Caller& caller, const std::string& line, const ControlServer::Reply& reply);
  void advance(Lane lane);
  void dispatch(const Call& call);
  void ask_about_job(const Call& call, const JobChoice& choice, JobWork work);

  void ping(const Call& call);
  void jobs(const Call& call);
  void report(const Call& call);
  void series(const Call& call);
  void export_csv(const Call& call);
  void waste(const Call& call);
  void owners(const Call& call);

  Archive& archive_;
  Config config_;
  Links links_;
  ControlServer::Handler gate_;
  std::map<Lane, std::deque<Call>> lanes_;
  Instant last_use_ = instant_now();
};

}  // namespace gpuyard
