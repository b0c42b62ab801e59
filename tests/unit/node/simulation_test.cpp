// Drives two daemons on one machine at random, and holds them to what their users have been told.

#include "base/text.h"
#include "node/matchers.h"

namespace gpuyard {
namespace {

/// One job, as the simulation knows it. None of this comes from a daemon's books, except through a grant.
struct Truth {
  FakeNode* daemon = nullptr;
  FakeJob job;
  bool is_run = false;
  bool is_held = true;
  std::set<Pid> processes;
  std::vector<int> gpus;
  std::optional<WallTime> until;
  Request change;  // Unanswered. Its shell waits meanwhile.
  bool granted = false;
  bool over = false;
};

class Simulation {
 public:
  explicit Simulation(unsigned seed) : chance_(seed) {}

  void play(int moves) {
    for (int move = 0; move < moves && !testing::Test::HasFailure(); ++move) {
      make_move();
      // The next move can come at any point of the daemons' work.
      for (auto steps = pick(12); steps > 0 && machine().step(&chance_); --steps) check_gpus();
      take_answers();
      check_jobs();
      check_reservations();
    }
  }

  /// Whatever has happened, every waiter is served in the end, and every GPU comes free.
  void wind_up() {
    machine().driver_hangs = false;
    for (FakeNode* daemon : {&system_, &shared_}) {
      daemon->refuse_writes(false);
      daemon->stick_threads(false);
    }
    for (int round = 0; round < 200 && !jobs_.empty(); ++round) {
      machine().advance(1s, &chance_);
      take_answers();
      for (Truth& job : jobs_) {
        while (job.granted && !job.change && !job.processes.empty()) end_process(job, *job.processes.rbegin());
      }
    }
    // By then, the last reservation is over too.
    machine().advance(10s, &chance_);
    EXPECT_THAT(jobs_, IsEmpty());
    EXPECT_THAT(system_.states(), testing::Each("free"));
    EXPECT_THAT(shared_.states(), testing::Each("free"));
  }

  int grants = 0;
  int failed_saves = 0;
  int reservations = 0;

 private:
  FakeMachine& machine() { return system_.machine(); }
  FakeProcesses& processes() { return system_.processes(); }
  std::size_t pick(std::size_t count) { return chance_() % count; }
  bool one_in(std::size_t count) { return pick(count) == 0; }
  FakeNode& any_daemon() { return one_in(4) ? shared_ : system_; }
  Pid any_process(const Truth& job) {
    return *std::next(job.processes.begin(), static_cast<std::ptrdiff_t>(pick(job.processes.size())));
  }

  void make_move() {
    const std::size_t kind = pick(100);
    if (kind < 14) return start_job();
    if (kind < 17) return bring_fault();
    if (kind < 18) return reserve();
    if (kind < 32) return machine().advance(std::chrono::milliseconds{one_in(2) ? pick(30) : pick(3000)}, &chance_);
    if (jobs_.empty()) return;
    Truth& job = *std::next(jobs_.begin(), static_cast<std::ptrdiff_t>(pick(jobs_.size())));
    if (!job.granted || job.change || job.processes.empty()) return;
    if (kind < 50) return fork(job);
    if (kind < 78) return end_process(job, any_process(job));
    if (kind < 86) return touch_gpu(job);
    if (!job.is_run && job.is_held) ask_for_change(job);
  }

  void bring_fault() {
    FakeNode& daemon = any_daemon();
    const std::size_t kind = pick(5);
    if (kind < 2) daemon.restart();
    daemon.refuse_writes(kind == 2);
    daemon.stick_threads(kind == 3);
    machine().driver_hangs = kind == 4;
  }

  void start_job() {
    const std::array<std::optional<std::string>, 4> sizes{std::nullopt, std::nullopt, "4GiB", "7GiB"};
    const Terms terms{.time = static_cast<int>(1 + pick(4)) * 50h, .wait = one_in(2), .hold = 5min};
    const auto gpus = static_cast<std::uint16_t>(one_in(5) ? 2 : 1);
    const std::optional<std::string>& size = sizes.at(pick(sizes.size()));
    Truth job{.daemon = &any_daemon(), .is_run = one_in(2)};
    const auto lends = [](const Truth& other) {
      return other.granted && !other.is_run && other.is_held && !other.change;
    };
    const auto lender = job.is_run && one_in(2) ? std::ranges::find_if(jobs_, lends) : jobs_.end();
    if (lender != jobs_.end()) {
      job.daemon = lender->daemon;
      job.job.holder = system_.start_program(lender->job.holder, &lender->job, "gpuyard");
    } else {
      job.job.holder = system_.start_program(system_.log_in(std::array{kAda, kBen, kCy}.at(pick(3))));
    }
    processes()[job.job.holder].cores = 1;
    if (job.is_run) {
      job.job.request = job.daemon->send(job.job.holder, BookRequest{terms, gpus, size});
    } else {
      job.job.request = job.daemon->send(
          job.job.holder, ActivateRequest{terms, {}, {}, {}, {}, EnvironmentConfig{{}, gpus, size}, gpus});
    }
    jobs_.push_back(std::move(job));
  }

  void reserve() {
    const Uid user = std::array{kAda, kBen, kCy}.at(pick(3));
    const ReserveRequest request{{},
                                 static_cast<std::uint16_t>(1 + pick(2)),
                                 system_.host().date() + static_cast<int>(pick(4)) * 1s,
                                 static_cast<int>(1 + pick(6)) * 1s};
    const auto count = [this](const Result<Reserved>& reply) { reservations += reply ? 1 : 0; };
    if (const auto asked = outcome_of([&] { system_.node().reserve({system_.log_in(user), user}, request, count); });
        !asked)
      count(asked.error());
  }

  void fork(Truth& job) {
    const Pid parent = any_process(job);
    if (job.is_run && parent == job.job.holder) return;
    const Pid child = processes().fork(parent);
    job.processes.insert(child);
    if (one_in(3)) processes().start_session(child);
    if (!one_in(3)) processes().exec(child, "python", job.job.request->grant().variables);
    if (one_in(2)) end_process(job, parent);
  }

  void end_process(Truth& job, Pid pid) {
    job.processes.erase(pid);
    job.is_held &= pid != job.job.holder;
    if (pid == job.job.command && job.is_held) {
      job.daemon->finish(job.job);
      job.processes.erase(job.job.holder);
      job.is_held = false;
    } else {
      processes().exit(pid);
    }
  }

  void touch_gpu(const Truth& job) {
    const Pid pid = any_process(job);
    if (!job.gpus.empty() && pid != job.job.holder) system_.use_gpu(pid, job.gpus.front(), 10_MiB, 5);
  }

  void ask_for_change(Truth& job) {
    // A process that stays on a GPU which its job gives up is rightly stopped.
    for (auto& uses : machine().gpus)
      std::erase_if(uses, [&](const auto& use) { return job.processes.contains(use.first); });
    const Target target{.id = job.job.id()};
    const std::array<BookingRequest::Body, 6> changes{
        AttachRequest{target, {}, static_cast<std::uint16_t>(1 + pick(2)), true},
        DetachRequest{target},
        ConfigureRequest{target, {.gpu_memory = one_in(2) ? "3GiB" : "9GiB"}},
        ExtendRequest{target, *job.until + 1h},
        DeactivateRequest{job.job.holder, job.job.id()},
        ReleaseRequest{target}};
    job.change = job.daemon->send(job.job.holder, changes.at(pick(changes.size())));
  }

  void take_answers() {
    for (Truth& job : jobs_) {
      if (!job.granted && job.job.request->answer) take_grant(job);
      if (job.change && job.change->answer) take_change(job, *std::exchange(job.change, nullptr));
    }
    std::erase_if(jobs_, [](const Truth& job) { return job.over || (job.granted && job.processes.empty()); });
  }

  void take_grant(Truth& job) {
    const Asked& request = *job.job.request;
    if (!request.succeeded()) {
      failed_saves += request.refusal().find("disk") != std::string::npos ? 1 : 0;
      job.over = true;
      return processes().exit(job.job.holder);
    }
    ++grants;
    job.granted = true;
    job.gpus = request.gpus();
    job.until = request.grant().environment->until;
    job.processes.insert(job.job.holder);
    if (!job.is_run) return;
    job.daemon->start_command(job.job);
    job.processes.insert(job.job.command);
  }

  void take_change(Truth& job, const Asked& change) {
    const bool deactivates = std::holds_alternative<DeactivateRequest>(change.body);
    const bool releases = std::holds_alternative<ReleaseRequest>(change.body);
    if (!change.succeeded() && !change.was_cut_off) return;
    // A first try may have been saved just before the daemon died, so after a failed second try either outcome is
    // right.
    if (!change.succeeded() || releases || (deactivates && job.gpus.empty())) {
      while (!job.processes.empty()) end_process(job, *job.processes.begin());
    } else if (deactivates) {
      job.processes.erase(job.job.holder);
      job.is_held = false;
    } else {
      job.gpus = change.gpus();
      job.until = change.grant().environment->until;
    }
  }

  /// No GPU is booked beyond its size, or by both daemons, and no job's process is ever signalled.
  void check_gpus() {
    std::array<std::map<std::string, Bytes>, 2> booked;
    for (FakeNode* daemon : {&system_, &shared_}) {
      for (const LiveJob* live : daemon->node().live_jobs()) {
        for (const JobGpu& gpu : live->job().gpus) {
          if (gpu.held() && !live->lent().contains(gpu.uuid))
            booked.at(daemon == &system_ ? 0 : 1)[gpu.uuid] +=
                gpu.holds.back().fraction.value_or(FakeMachine::kGpuSize);
        }
      }
    }
    for (const auto& of_daemon : booked) {
      for (const auto& [uuid, size] : of_daemon) EXPECT_LE(size.count, FakeMachine::kGpuSize.count) << uuid;
    }
    EXPECT_THAT(machine().signals, IsEmpty());
  }

  /// While any of a job's processes lives, it has just what it was last granted, and no other daemon's job has that.
  void check_jobs() {
    const std::array sharings{system_.node().sharing(), shared_.node().sharing()};
    std::map<int, const FakeNode*> daemon_of_gpu;
    for (const Truth& job : jobs_) {
      if (!job.granted || job.change) continue;
      const auto& environments = sharings.at(job.daemon == &system_ ? 0 : 1).environments;
      const auto live = std::ranges::find(environments, job.job.id(), &EnvironmentStatus::id);
      ASSERT_NE(live, environments.end()) << job.job.id() << " has ended under its processes";
      std::vector<int> gpus;
      std::ranges::transform(live->gpus, std::back_inserter(gpus), &Attachment::index);
      EXPECT_EQ(gpus, job.gpus) << job.job.id();
      EXPECT_EQ(live->until, job.until) << job.job.id();
      for (const int gpu : gpus)
        EXPECT_EQ(daemon_of_gpu.try_emplace(gpu, job.daemon).first->second, job.daemon) << "GPU " << gpu;
    }
  }

  /// No GPU has two reservations at once, no other user's job comes to one that is reserved, and none is free
  /// meanwhile.
  void check_reservations() {
    const Sharing sharing = system_.node().sharing();
    std::map<std::pair<std::string, std::string>, WallTime> reserved_since;
    for (const Reservation& one : sharing.node.reservations) {
      for (const std::string& uuid : one.uuids) {
        const auto clashes = [&](const Reservation& other) {
          return other.has(uuid) && other.overlaps(one.from, one.until);
        };
        EXPECT_EQ(std::ranges::count_if(sharing.node.reservations, clashes), 1) << one.id;
        const WallTime since = reserved_since_.try_emplace({one.id, uuid}, sharing.node.time).first->second;
        reserved_since[{one.id, uuid}] = since;
        check_reserved_gpu(sharing, one, uuid, since);
      }
    }
    reserved_since_ = std::move(reserved_since);
  }

  static void check_reserved_gpu(const Sharing& sharing, const Reservation& one, const std::string& uuid,
                                 WallTime since) {
    for (const GpuStatus& gpu : sharing.node.gpus)
      EXPECT_FALSE(gpu.uuid == uuid && one.is_on_at(sharing.node.time) && gpu.state == GpuState::kFree) << one.id;
    for (const EnvironmentStatus& job : sharing.environments) {
      // A run may borrow what the job around it had first.
      if (job.uid == one.uid || job.parent) continue;
      for (const Attachment& held : job.gpus)
        EXPECT_FALSE(held.uuid == uuid && held.since > since && held.since < one.until)
            << job.id << " is in " << one.id;
    }
  }

  std::map<std::pair<std::string, std::string>, WallTime> reserved_since_;  // By the reservation and the GPU.
  std::mt19937 chance_;
  FakeNode system_{{.gpus = 4, .policy = stopping(3s)}};
  FakeNode shared_{{.policy = stopping(3s), .interval = 5s}, &system_};
  std::list<Truth> jobs_;
};

/// GPUYARD_TEST_SEEDS asks for a longer search.
TEST(NodeSimulation, NeverGivesAGpuTwiceNorFreesOneUnderItsJob) {
  const unsigned seeds = to_number<unsigned>(environment_variable("GPUYARD_TEST_SEEDS").value_or("")).value_or(12);
  int grants = 0;
  int failed_saves = 0;
  int reservations = 0;
  for (unsigned seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Simulation simulation{seed};
    simulation.play(600);
    if (!HasFailure()) simulation.wind_up();
    grants += simulation.grants;
    failed_saves += simulation.failed_saves;
    reservations += simulation.reservations;
  }
  if (HasFailure()) return;
  // The checks mean something only if much has happened.
  EXPECT_GT(grants, 20 * seeds);
  EXPECT_GT(reservations, seeds);
  EXPECT_GT(failed_saves, seeds);
}

}  // namespace

}  // namespace gpuyard
