#include "node/fake_node.h"

#include <atomic>

namespace gpuyard {
namespace {

std::optional<Account> look_up_fake(Uid user) {
  const std::map<Uid, std::string> names{{kRoot, "root"}, {kAda, "ada"}, {kBen, "ben"}};
  const std::string name = names.contains(user) ? names.at(user) : "cy";
  return Account{.user = name,
                 .group = name,
                 .groups = {name, "lab"},
                 .group_numbers = {std::to_string(raw(user))},
                 .subordinate_uids = {{100 * raw(user), 100 * raw(user) + 99}},
                 .known = true};
}

std::optional<std::vector<Uid>> list_fakes(const Roll& roll) {
  std::vector<Uid> users{kAda, kBen};
  std::erase_if(users, [&](Uid user) {
    const std::string name = look_up_fake(user)->user;
    return std::ranges::count(roll.users, name) + std::ranges::count(roll.groups, name) == 0;
  });
  return users;
}

Accounts::Directory fake_directory(std::optional<Uid> unnamed_at_first) {
  return [unnamed_at_first, has_failed = std::make_shared<std::atomic<bool>>()](Uid user) {
    return user == unnamed_at_first && !has_failed->exchange(true) ? std::nullopt : look_up_fake(user);
  };
}

std::vector<int> indices_of(const EnvironmentStatus& environment) {
  std::vector<int> indices;
  std::ranges::transform(environment.gpus, std::back_inserter(indices), &Attachment::index);
  return indices;
}

}  // namespace

std::vector<int> Asked::gpus() const { return succeeded() ? indices_of(*grant().environment) : std::vector<int>{}; }

BookRequest waiting(std::string name, std::uint16_t gpus, std::optional<std::string> gpu_memory) {
  return {{.wait = true, .hold = 5min}, gpus, std::move(gpu_memory), std::move(name)};
}

BookRequest timed(Duration time, std::uint16_t gpus, std::string name) {
  return {{.time = time, .wait = !name.empty(), .hold = 5min}, gpus, std::nullopt, std::move(name)};
}

BookRequest part(std::string gpu_memory) { return {.gpu_memory = std::move(gpu_memory)}; }

FakeNode::Daemon::Daemon(FakeNode& owner, std::unique_ptr<History> history, Node::Setup setup)
    : engine(std::make_shared<FakeEngine>(owner.machine_->clock)),
      host(*owner.machine_, engine, owner.options.user, setup.socket),
      accounts(
          host.loop(), fake_directory(owner.options.unnamed_at_first),
          [fails = owner.options.lists_no_users](const Roll& roll) { return fails ? std::nullopt : list_fakes(roll); }),
      archive(host.loop(), std::move(history)),
      node(host, accounts, archive, std::move(setup)) {}

FakeNode::FakeNode(Options first, const FakeNode* beside)
    : options(std::move(first)),
      machine_(beside != nullptr ? beside->machine_ : std::make_shared<FakeMachine>(options.gpus)) {
  start();
  advance();
}

FakeNode::~FakeNode() { stop(); }

void FakeNode::start() {
  // A daemon does not start on a disk that takes no writes.
  const bool refused = refuses_writes_;
  if (refused) refuse_writes(false);
  auto history = std::make_unique<History>(history_path(), Disk::kLocal,
                                           [](const JobPart& /*part*/) { return std::vector<Finding>{}; });
  Node::Setup setup{.personal = options.personal,
                    .inheritance = Inheritance::read(*history, folder_.path()),
                    .socket = folder_.path() + "/socket"};
  setup.config.interval = options.interval;
  setup.config.policy = options.policy;
  setup.config.privacy = options.privacy;
  setup.config.wall.enabled = options.wall;
  setup.config.limits = options.limits;
  setup.config.slurm.watch = options.cgroup_root.has_value();
  setup.config.slurm.cgroup_root = options.cgroup_root.value_or("");
  daemon_ = std::make_unique<Daemon>(*this, std::move(history), std::move(setup));
  if (refused) refuse_writes(true);
  machine_->engines.push_back(daemon_->engine.get());
  host().loop().post([this] {
    every(options.interval, [this] { node().sample(); });
    if (options.interval > 1s) every(1s, [this] { node().keep_time(); });
    every(kBetweenCheckpoints, [this] {
      daemon_->archive.save([updates = node().take_updates()](History& stored) { stage_all(stored, updates); });
    });
  });
}

void FakeNode::every(Duration period, const EventLoop::Task& task) {
  host().loop().at(host().loop().next_whole(period), [=, this] { every(period, task); });
  task();
}

void FakeNode::stop() {
  std::erase(machine_->engines, daemon_->engine.get());
  daemon_->engine->drop_tasks();
  daemon_.reset();
}

void FakeNode::restart() {
  stop();
  start();
  for (const Request& request : std::vector{unanswered_}) {
    request->was_cut_off = true;
    resend(request);
  }
}

/// Every commit that has a booking or a reservation in it writes to one of these tables.
void FakeNode::refuse_writes(bool refuses) {
  if (std::exchange(refuses_writes_, refuses) == refuses) return;
  Database{history_path()}.run_script(
      refuses ? "CREATE TRIGGER full BEFORE INSERT ON jobs BEGIN SELECT raise(FAIL, 'the disk is full'); END;"
                "CREATE TRIGGER full_too BEFORE INSERT ON settings WHEN new.name GLOB 'reservations/*' BEGIN SELECT "
                "raise(FAIL, 'the disk is full'); END"
              : "DROP TRIGGER full; DROP TRIGGER full_too");
}

Pid FakeNode::log_in(Uid user) {
  const Pid leader = processes().fork(kInit);
  processes().start_session(leader);
  processes()[leader].process.uid = user;
  processes()[leader].terminal = raw(user);
  processes().exec(leader, "login", {"HOME=/home"});
  return start_program(leader, nullptr, "bash");
}

Pid FakeNode::start_program(Pid parent, const FakeJob* job, const std::string& name) {
  const Pid child = processes().fork(parent);
  processes().exec(child, name, job != nullptr ? job->request->grant().variables : processes()[parent].variables);
  return child;
}

Pid FakeNode::start_stray(Uid user, int gpu, Bytes memory, double load) {
  return use_gpu(start_program(log_in(user)), gpu, memory, load);
}

Pid FakeNode::use_gpu(Pid pid, int gpu, Bytes memory, double load) {
  machine_->gpus.at(static_cast<std::size_t>(gpu))[pid] = {memory, load};
  return pid;
}

Request FakeNode::send(Pid pid, BookingRequest::Body body) {
  Request request = unanswered_.emplace_back(std::make_shared<Asked>(Asked{pid, std::move(body)}));
  resend(request);
  return request;
}

void FakeNode::resend(const Request& request) {
  if (!is_running(request->pid) || processes()[request->pid].state == 'T') return;
  ++request->times_sent;
  const Caller caller{request->pid, processes()[request->pid].process.uid};
  const auto take = [this, request](Result<BookingRequest::Answer> answer) {
    if (const Grant* grant = answer ? std::get_if<Grant>(&*answer) : nullptr; grant != nullptr && grant->waiting) {
      request->waiting = grant->waiting;
      return host().loop().post([this, request] { resend(request); });
    }
    request->answer = std::move(answer);
    std::erase(unanswered_, request);
  };
  host().loop().post([=, this] {
    daemon_->accounts.when_known(caller.uid, [=, this] { node().change(caller, request->body, take); });
  });
}

Request FakeNode::ask(Pid pid, BookingRequest::Body body) {
  Request request = send(pid, std::move(body));
  advance();
  return request;
}

FakeJob FakeNode::run(Pid shell, BookRequest request) {
  const Pid wrapper = start_program(shell, nullptr, "gpuyard");
  FakeJob job{ask(wrapper, std::move(request)), wrapper};
  if (job.request->succeeded()) start_command(job);
  if (!job.request->refusal().empty()) processes().exit(wrapper);
  return job;
}

void FakeNode::start_command(FakeJob& job, bool keeps_variables) {
  processes()[job.holder].adopts_orphans = true;
  job.command = processes().fork(job.holder);
  node().start({job.command, processes()[job.command].process.uid}, {job.id()});
  processes().exec(job.command, "python",
                   keeps_variables ? job.request->grant().variables : std::vector<std::string>{});
}

void FakeNode::finish(const FakeJob& job) {
  if (is_running(job.command)) processes().exit(job.command);
  const Caller wrapper{job.holder, processes()[job.holder].process.uid};
  node().finish(wrapper, {.id = job.id(), .exit_code = 0, .children_left = processes().has_children(job.holder)},
                [] {});
  processes().exit(job.holder);
}

FakeJob FakeNode::activate(Pid shell, std::uint16_t gpus, std::optional<std::string> gpu_memory, Terms terms) {
  // The shell's earlier children are not the job's.
  advance(kClockTick);
  return {
      ask(shell,
          ActivateRequest{std::move(terms), {}, {}, {}, {}, EnvironmentConfig{{}, gpus, std::move(gpu_memory)}, gpus}),
      shell};
}

Result<Reserved> FakeNode::reserve(Uid user, std::uint16_t gpus, Duration from_now, Duration length, GpuChoice choice) {
  const Caller caller{log_in(user), user};
  const ReserveRequest request{std::move(choice), gpus, host().date() + from_now, length};
  std::optional<Result<Reserved>> answer;
  daemon_->accounts.when_known(user, [&] {
    const auto asked = outcome_of(
        [&] { node().reserve(caller, request, [&](Result<Reserved> reply) { answer = std::move(reply); }); });
    if (!asked) answer = asked.error();
  });
  advance();
  return answer.value();
}

Result<Unreserved> FakeNode::unreserve(Uid user, const UnreserveRequest& request) {
  std::optional<Result<Unreserved>> answer;
  const auto asked = outcome_of([&] {
    node().unreserve({log_in(user), user}, request, [&](Result<Unreserved> reply) { answer = std::move(reply); });
  });
  if (!asked) return asked.error();
  advance();
  return answer.value();
}

NodeStatus FakeNode::status() {
  node().look();
  return node().status();
}

std::vector<std::string> FakeNode::states() {
  node().look();
  std::vector<std::string> names;
  for (const GpuStatus& gpu : node().status().gpus) names.emplace_back(name_of(gpu.state));
  return names;
}

std::optional<std::vector<int>> FakeNode::gpus_of(const std::string& id) {
  for (const EnvironmentStatus& environment : node().sharing().environments) {
    if (environment.id == id) return indices_of(environment);
  }
  return std::nullopt;
}

std::vector<std::string> FakeNode::queue() {
  std::vector<std::string> names;
  for (const QueueEntry& waiter : node().queue()) names.push_back(waiter.name);
  return names;
}

Job FakeNode::report(const std::string& id) {
  std::optional<Job> found;
  const auto find = [id, updates = node().take_updates(id)](History& history) {
    stage_all(history, updates);
    history.commit();
    return history.search().find({.id = id});
  };
  daemon_->archive.submit(find, [&](Result<std::optional<Job>> job) { found = std::move(job).or_throw(); });
  advance();
  return found.value();
}

std::vector<std::string> FakeNode::incidents() {
  std::vector<std::string> lines;
  for (const Incident& incident : host().incidents)
    lines.push_back(fmt::format("{} {}", name_of(incident.rule), name_of(incident.action)));
  return lines;
}

}  // namespace gpuyard
