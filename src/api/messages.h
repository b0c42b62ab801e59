#pragma once

#include "api/sharing_messages.h"
#include "model/report.h"
#include "model/slurm.h"

// The control protocol: a request is one line of JSON with `version`, `op` and its own fields, and its reply is one
// line with the result or an `error`. docs/reference/api.md lists them. Fields are only ever added.

namespace gpuyard {

constexpr int kProtocolVersion = 1;
constexpr std::size_t kLongestRequest = std::size_t{64} * 1024;

struct Envelope {
  int version = kProtocolVersion;
  std::string op;
};

struct ErrorReply {
  std::optional<Error> error;
};

struct PingRequest {
  static constexpr std::string_view kOp = "ping";
};

struct Pong {
  std::string version = GPUYARD_VERSION;
  std::string url;  // Of the overview page.
  std::string listen;
  bool has_job_link = false;
  bool watches_slurm = false;
  bool has_root = true;
  bool is_view = false;
  std::optional<std::string> program;   // For a client that lacks it on its PATH. Not told over HTTP.
  std::optional<bool> uses_accounting;  // Of a view: whether sacct has ever answered it.
  std::optional<std::string> accounting_problem;
  std::optional<std::string> idle_jobs_problem;
};

/// From the child of `gpuyard run`, just before it becomes the command. From then on the daemon knows that process,
/// whatever becomes of its parent and its variables.
struct StartRequest {
  static constexpr std::string_view kOp = "start";
  std::string id;
};

/// The holder's command has ended. The reply is the job's report.
struct FinishRequest {
  static constexpr std::string_view kOp = "finish";
  std::string id;
  std::optional<int> exit_code;
  std::optional<int> signal;
  std::optional<Instant> time;
  double children_seconds = 0;
  Bytes largest_process;
  bool children_left = true;
  std::optional<std::string> start_failure;  // Why a submitted job's command was not started at all.
};

/// Labels an instant of the caller's jobs: those that `ids` name, or else the ones that the caller is in.
struct MarkRequest {
  static constexpr std::string_view kOp = "mark";
  std::string text;
  std::vector<std::string> ids;
  std::optional<Instant> time;
};

/// From Slurm's TaskEpilog. The daemon takes the job from the caller's cgroup; these are only its claims.
struct TaskEndRequest {
  static constexpr std::string_view kOp = "task-epilog";
  SlurmClaims claims;
  bool in_batch_job = false;
  bool on_first_node = true;
};

struct TaskEndReply {
  std::optional<JobReport> job;  // Once in a job's life.
};

/// From Slurm's Epilog, and only from root.
struct EpilogRequest {
  static constexpr std::string_view kOp = "epilog";
  std::string id;
};

struct JobsRequest : JobFilter {
  static constexpr std::string_view kOp = "jobs";
  /// If any are named, the reply has no others, and times as epoch seconds. Most of a short listing's cost is JSON.
  std::vector<std::string> fields;
  bool with_charges = false;
};

struct JobList {
  std::vector<JobReport> jobs;
  std::optional<std::string> next;
  std::optional<std::string> problem;  // Why a cluster view's list is out of date.
  std::optional<std::size_t> waiting;  // How many submitted jobs wait and pass the filter, where that was looked at.
};

struct ReportRequest : JobChoice {
  static constexpr std::string_view kOp = "report";
  bool without_code = false;  // As others see it, even if its owner asks.
};

struct SeriesRequest : JobChoice {
  static constexpr std::string_view kOp = "series";
};

struct ExportRequest : JobChoice {
  static constexpr std::string_view kOp = "export";
};

/// The job's stored stacks.
struct ProfileRequest : JobChoice {
  static constexpr std::string_view kOp = "profile";
};

constexpr Duration kLongestObservation = 20s;

/// Samples a running job's stacks now. The reply is a Profile.
struct ObserveRequest {
  static constexpr std::string_view kOp = "observe";
  std::string id;
  Duration time = 2s;
};

struct Export {
  std::string csv;
};

struct NodeRequest {
  static constexpr std::string_view kOp = "node";
  std::optional<std::string> node;  // Needed where the daemon knows several.
};

struct OwnersRequest {
  static constexpr std::string_view kOp = "owners";
};

struct OwnerList {
  std::vector<Owner> owners;
};

constexpr auto names(Fault /*unused*/) {
  return std::to_array<Named<Fault>>({{Fault::kInvalid, "invalid"},
                                      {Fault::kNotFound, "not-found"},
                                      {Fault::kForbidden, "forbidden"},
                                      {Fault::kRefused, "refused"},
                                      {Fault::kUnavailable, "unavailable"},
                                      {Fault::kStarting, "starting"},
                                      {Fault::kExpired, "expired"},
                                      {Fault::kPending, "pending"}});
}

void describe(Json& json, Envelope& envelope);
void describe(Json& json, ErrorReply& reply);
void describe(Json& json, Pong& pong);
void describe(Json& json, StartRequest& request);
void describe(Json& json, FinishRequest& request);
void describe(Json& json, MarkRequest& request);
void describe(Json& json, TaskEndRequest& request);
void describe(Json& json, TaskEndReply& reply);
void describe(Json& json, EpilogRequest& request);
void describe(Json& json, JobsRequest& filter);
void describe(Json& json, JobChoice& choice);
void describe(Json& json, ReportRequest& request);
void describe(Json& json, ObserveRequest& request);
void describe(Json& json, JobList& list);
void describe(Json& json, JobReport& job);
void describe(Json& json, Export& exported);
void describe(Json& json, NodeRequest& request);
void describe(Json& json, NodeStatus& node);
void describe(Json& json, OwnerList& list);

template <class Request>
struct Call {
  Request request;

  friend void describe(Json& json, Call& call) {
    Envelope envelope{.op = std::string{Request::kOp}};
    describe(json, envelope);
    if constexpr (!std::is_empty_v<Request>) describe(json, call.request);
  }
};

template <class Request>
std::string request_line(const Request& request) {
  return to_json(Call<Request>{request}, Json::Times::kExact);
}

std::string error_line(const Error& error);
/// The error, if that is what a reply holds. Other replies are not parsed, since they can be long.
std::optional<Error> error_in(std::string_view reply);

}  // namespace gpuyard
