#pragma once

#include "gpu_examples.h"
#include "node/fake_machine.h"
#include "node/node.h"
#include "temporary_folder.h"

namespace gpuyard {

/// A client's request. Like a real client, it is sent again while it waits, and after a restart of the daemon.
struct Asked {
  Pid pid{};
  BookingRequest::Body body;
  std::optional<Result<BookingRequest::Answer>> answer;
  std::optional<Waiting> waiting;  // What it was last told.
  int times_sent = 0;
  bool was_cut_off = false;

  [[nodiscard]] bool succeeded() const { return answer && *answer; }
  [[nodiscard]] const Grant& grant() const { return std::get<Grant>(*answer.value()); }
  [[nodiscard]] std::string refusal() const { return answer && !*answer ? answer->error().message : ""; }
  /// The indices that it was granted. Empty while it waits, and if it was refused.
  [[nodiscard]] std::vector<int> gpus() const;
};

using Request = std::shared_ptr<Asked>;

/// A job's processes, as its owner would know them.
struct FakeJob {
  Request request;
  Pid holder{};   // The shell, or `gpuyard run`.
  Pid command{};  // Of a run that has started.

  [[nodiscard]] const std::string& id() const { return request->grant().id; }
  [[nodiscard]] std::vector<int> gpus() const { return request->gpus(); }
};

/// The real Node with a real history, on a machine whose clock moves only when a test moves it.
class FakeNode {
 public:
  struct Options {
    int gpus = 2;
    Policy policy;
    Limits limits;
    Duration interval = 1s;
    Uid user = kRoot;  // Whom the daemon runs as.
    bool personal = false;
    Privacy privacy;
    std::optional<std::string> cgroup_root;  // It watches Slurm there.
    std::optional<Uid> unnamed_at_first;     // The user directory is down when it is first asked for this user.
    bool wall = false;
    bool lists_no_users = false;  // The user directory cannot tell who is exempt.
  };

  /// With `beside`, it is a second daemon on that one's machine.
  explicit FakeNode(Options first, const FakeNode* beside = nullptr);
  FakeNode(const FakeNode&) = delete;
  FakeNode& operator=(const FakeNode&) = delete;
  ~FakeNode();

  // The machine.
  FakeMachine& machine() { return *machine_; }
  FakeProcesses& processes() { return *machine_->processes; }
  void advance(Duration time = 0s) { machine_->advance(time); }
  /// Gives a shell on the user's terminal, which does not lead its session.
  Pid log_in(Uid user);
  /// Forks and calls exec. The child gets the variables of `job`, or else its parent's.
  Pid start_program(Pid parent, const FakeJob* job = nullptr, const std::string& name = "python");
  /// A process outside any job, on a GPU.
  Pid start_stray(Uid user, int gpu, Bytes memory, double load = 0);
  Pid use_gpu(Pid pid, int gpu, Bytes memory, double load = 0);
  [[nodiscard]] bool is_running(Pid pid) const { return machine_->processes->exists(pid); }
  std::vector<std::string> notices_for(Uid user) { return machine_->terminals[user]; }

  // The daemon.
  /// As after `kill -9`. It takes the options as they are by then.
  void restart();
  void refuse_writes(bool refuses);
  void stick_threads(bool stuck) { daemon_->engine->threads_are_stuck = stuck; }
  Node& node() { return daemon_->node; }
  FakeHost& host() { return daemon_->host; }
  Options options;

  // Requests. `send` only sends; the others also run all that follows at once.
  Request send(Pid pid, BookingRequest::Body body);
  Request ask(Pid pid, BookingRequest::Body body);
  /// `gpuyard run`, typed into that shell. Its command starts if it is granted at once.
  FakeJob run(Pid shell, BookRequest request = {});
  FakeJob run(Uid user, BookRequest request = {}) { return run(log_in(user), std::move(request)); }
  /// Once it has been granted.
  void start_command(FakeJob& job, bool keeps_variables = true);
  /// The command exits, and `run` reports that and exits.
  void finish(const FakeJob& job);
  /// `activate`, in that shell.
  FakeJob activate(Pid shell, std::uint16_t gpus = 1, std::optional<std::string> gpu_memory = {}, Terms terms = {});
  /// `reserve`, from a new process.
  Result<Reserved> reserve(Uid user, std::uint16_t gpus, Duration from_now, Duration length, GpuChoice choice = {});
  Result<Unreserved> unreserve(Uid user, const UnreserveRequest& request);
  /// Has a suspended waiter ask again.
  void resend(const Request& request);

  // What users see.
  /// Such as `booked` or `free`, for each GPU.
  std::vector<std::string> states();
  NodeStatus status();
  /// The indices that a live environment has. Nothing once it has ended.
  std::optional<std::vector<int>> gpus_of(const std::string& id);
  /// The waiters' names.
  std::vector<std::string> queue();
  /// From the history.
  Job report(const std::string& id);
  /// Such as `idle took-back`, since the daemon's start.
  std::vector<std::string> incidents();

 private:
  struct Daemon {
    explicit Daemon(FakeNode& owner, std::unique_ptr<History> history, Node::Setup setup);

    std::shared_ptr<FakeEngine> engine;
    FakeHost host;
    Accounts accounts;
    Archive archive;
    Node node;
  };

  void start();
  void stop();
  void every(Duration period, const EventLoop::Task& task);
  [[nodiscard]] std::string history_path() const { return folder_.path() + "/history.db"; }

  std::shared_ptr<FakeMachine> machine_;
  TemporaryFolder folder_;
  std::unique_ptr<Daemon> daemon_;
  std::vector<Request> unanswered_;
  bool refuses_writes_ = false;
};

/// For `run --wait`.
BookRequest waiting(std::string name, std::uint16_t gpus = 1, std::optional<std::string> gpu_memory = {});
/// For `run --time`, with `--wait` if it has a name.
BookRequest timed(Duration time, std::uint16_t gpus = 1, std::string name = "");
/// For `run --gpu-memory`.
BookRequest part(std::string gpu_memory);

}  // namespace gpuyard
