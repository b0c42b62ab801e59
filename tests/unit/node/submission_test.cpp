// Submitted jobs, with a runner and starters that behave like the real ones.

#include "node/matchers.h"

namespace gpuyard {
namespace {

/// One user's runner, and the starters that it makes.
class FakeRunner {
 public:
  FakeRunner(FakeNode& node, Uid user) : node_(node), user_(user), shell_(node.log_in(user)) {}

  /// The id, or else the refusal.
  std::string submit(std::string_view tasks = "", std::vector<std::string> after = {}, std::uint16_t gpus = 1) {
    SubmitRequest request;
    request.token = fmt::format("token-{}", ++tokens_);
    request.gpus = gpus;
    request.name = "sweep";
    request.after = std::move(after);
    if (!tasks.empty()) {
      const TaskRange range = parse_task_range(tasks).or_throw();
      request.tasks = range.tasks;
      request.most_at_once = range.most_at_once;
    }
    return submit(request);
  }

  std::string submit(const SubmitRequest& request) {
    std::string answer;
    node_.node().submit({shell_, user_}, request, [&](const Result<Receipt>& receipt) {
      answer = receipt ? receipt->id : receipt.error().message;
    });
    node_.advance();
    return answer;
  }

  Result<Cancelled> cancel(const CancelRequest& request) {
    Result<Cancelled> answer;
    node_.node().cancel(user_, request, [&](Result<Cancelled> cancelled) { answer = std::move(cancelled); });
    node_.advance();
    return answer;
  }

  Progress progress(const std::string& id) {
    Result<Progress> answer;
    node_.node().submissions().progress(user_, id, [&](Result<Progress> progress) { answer = std::move(progress); });
    node_.advance();
    return std::move(answer).or_throw();
  }

  /// Starts all that the daemon offers, and the commands of the starters that have been granted.
  void work() {
    for (bool has_news = true; has_news;) {
      node_.advance();
      has_news = std::erase_if(starters_, [&](const auto& entry) { return settle(entry.first, entry.second); }) > 0;
      std::optional<std::string> next;
      node_.node().starters().ask_next({runner_, user_}, {}, [&](const NextJob& job) { next = job.id; });
      if (!next || starters_.contains(*next)) continue;
      starters_[*next] = book(*next);
      has_news = true;
    }
  }

  FakeJob book(const std::string& id) {
    const Submission* submission = node_.node().submissions().find(id);
    BookRequest request = submission != nullptr ? static_cast<const BookRequest&>(submission->request) : BookRequest{};
    request.wait = true;
    request.submitted = id;
    const Pid starter = node_.start_program(runner_, nullptr, "gpuyard");
    return {node_.ask(starter, request), starter};
  }

  void finish(const std::string& id, int exit_code = 0) {
    const FakeJob job = running.extract(id).mapped();
    if (node_.is_running(job.command)) node_.processes().exit(job.command);
    node_.node().finish({job.holder, user_}, {.id = id, .exit_code = exit_code, .children_left = false}, [] {});
    node_.processes().exit(job.holder);
    work();
  }

  std::map<std::string, FakeJob> running;
  std::vector<std::string> started;

 private:
  /// True once the starter no longer waits.
  bool settle(const std::string& id, FakeJob job) {
    if (!job.request->answer) return false;
    if (job.request->succeeded()) {
      node_.start_command(job);
      running[id] = job;
      started.push_back(id);
    } else {
      node_.processes().exit(job.holder);
    }
    return true;
  }

  FakeNode& node_;
  Uid user_;
  Pid shell_;
  Pid runner_ = node_.start_program(shell_, nullptr, "gpuyard");
  std::map<std::string, FakeJob> starters_;
  int tokens_ = 0;
};

TEST(Submitting, TenThousandTasksAreRecordsAndStartInOrder) {
  FakeNode node{{}};
  FakeRunner ada{node, kAda};
  EXPECT_EQ(ada.submit("1-10000"), "e1");
  ada.work();
  ada.finish("e1_2");
  EXPECT_THAT(ada.started, ElementsAre("e1_1", "e1_2", "e1_3"));
  const std::vector<QueueEntry> queue = node.node().queue();
  ASSERT_EQ(queue.size(), 5);
  EXPECT_EQ(queue.front().id, "e1_4");
  EXPECT_EQ(queue.back().tasks, 10000 - 3 - 4);
  EXPECT_THAT(ada.submit("1-20000"), HasSubstr("the limit is 25000"));
}

TEST(Submitting, AnArrayKeepsToItsLimitAndLetsLaterJobsPass) {
  FakeNode node{{.gpus = 4}};
  FakeRunner ada{node, kAda};
  ada.submit("1-5%2");
  ada.submit();
  ada.work();
  EXPECT_THAT(ada.started, ElementsAre("e1_1", "e1_2", "e2"));
  ada.finish("e1_1");
  EXPECT_THAT(ada.started, ElementsAre("e1_1", "e1_2", "e2", "e1_3"));
}

TEST(Submitting, AKeptGpuNamesTheJobThatItIsKeptFor) {
  FakeNode node{{}};
  FakeRunner ada{node, kAda};
  node.run(kBen);
  ada.submit("", {}, 2);
  ada.work();
  EXPECT_EQ(node.node().status().gpus.at(1).kept_for.value_or(KeptFor{}).job_id, "e2");
}

TEST(Submitting, AJobThatFitsIsNotHeldUpByItsOwnersBlockedSweeps) {
  FakeNode node{{.gpus = 8}};
  FakeRunner ada{node, kAda};
  node.run(kBen, {{}, 8});
  for (std::uint16_t gpus = 1; gpus <= 8; ++gpus) ada.submit("1-10", {}, gpus);
  const std::string free_of_gpus = ada.submit("", {}, 0);
  ada.work();
  EXPECT_THAT(ada.started, ElementsAre(free_of_gpus));
}

TEST(Submitting, AStarterWithAnotherJobsCommandIsRefused) {
  FakeNode node{{}};
  FakeRunner ada{node, kAda};
  ada.submit();
  BookRequest stale = waiting("sweep");
  stale.submitted = "e1";
  stale.token = "from-an-earlier-history";
  EXPECT_THAT(node.run(kAda, stale).request->refusal(), HasSubstr("waits to start"));
}

TEST(Submitting, AJobStartsAfterSuccessAndIsClosedWhenThatCannotCome) {
  FakeNode node{{.gpus = 8}};
  FakeRunner ada{node, kAda};
  ada.submit("1-2");
  ada.submit("", {"e1_1"});
  ada.submit("", {"e1"});
  ada.submit("1-3", {"e3"});
  ada.work();
  ada.finish("e1_1");
  EXPECT_THAT(ada.started, ElementsAre("e1_1", "e1_2", "e2"));
  node.restart();
  ada.finish("e1_2", 1);
  EXPECT_EQ(node.report("e3").ending.remark, "job e1, which it waited for, did not succeed");
  EXPECT_EQ(ada.progress("e4").state, JobState::kCancelled);
  EXPECT_EQ(ada.started.size(), 3);
  EXPECT_THAT(ada.submit("", {"e1"}), HasSubstr("could never start"));
}

TEST(Submitting, OnlyAJobOfOnesOwnThatExistsCanBeAwaited) {
  FakeNode node{{}};
  FakeRunner ada{node, kAda};
  FakeRunner ben{node, kBen};
  ada.submit();
  EXPECT_THAT(ben.submit("", {"e1"}), HasSubstr("no job 'e1' of yours"));
  EXPECT_THAT(ada.submit("", {"e3"}), HasSubstr("no job 'e3' of yours"));
  EXPECT_THAT(ada.submit("", {}, 3), HasSubstr("only 2 GPUs"));
}

TEST(Submitting, ARequestThatIsSentAgainAddsNothing) {
  FakeNode node{{}};
  FakeRunner ada{node, kAda};
  SubmitRequest request;
  request.token = "same";
  EXPECT_EQ(ada.submit(request), "e1");
  node.restart();
  node.advance();
  EXPECT_EQ(ada.submit(request), "e1");
}

TEST(Submitting, OnlyItsOwnerStartsAJobAndOnlyOnce) {
  FakeNode node{{}};
  FakeRunner ada{node, kAda};
  FakeRunner ben{node, kBen};
  ada.submit();
  EXPECT_FALSE(ben.book("e1").request->succeeded());
  ada.work();
  EXPECT_FALSE(ada.book("e1").request->succeeded());
  ada.finish("e1");
  node.restart();
  EXPECT_FALSE(ada.book("e1").request->succeeded());
}

TEST(Submitting, AJobWhoseBookingCannotBeSavedKeepsWaiting) {
  FakeNode node{{}};
  FakeRunner ada{node, kAda};
  ada.submit();
  node.refuse_writes(true);
  const FakeJob starter = ada.book("e1");
  EXPECT_THAT(starter.request->refusal(), HasSubstr("full"));
  node.processes().exit(starter.holder);
  node.refuse_writes(false);
  ada.work();
  EXPECT_THAT(ada.started, ElementsAre("e1"));
}

TEST(Submitting, JobsKeepWaitingWhileTheDriverListsNoGpu) {
  FakeNode node{{}};
  FakeRunner ada{node, kAda};
  ada.submit();
  node.machine().gpus.clear();
  node.restart();
  node.advance(5s);
  const auto answer = ada.book("e1").request->answer;
  ASSERT_TRUE(answer && !*answer);
  EXPECT_EQ(answer.value().error().fault, Fault::kUnavailable);
  EXPECT_EQ(node.node().queue().at(0).reason, "the driver lists no GPU");
}

TEST(Cancelling, ARunningJobGetsSigtermAndThenSigkillOverARestart) {
  FakeNode node{{}};
  FakeRunner ada{node, kAda};
  ada.submit("1-3");
  ada.work();
  const Pid stubborn = ada.running.at("e1_1").command;
  node.processes()[stubborn].ignores_sigterm = true;
  const Cancelled cancelled = ada.cancel({.ids = {"e1"}}).or_throw();
  EXPECT_EQ(std::pair(cancelled.running, cancelled.waiting), std::pair(2UL, 1UL));
  EXPECT_FALSE(node.is_running(ada.running.at("e1_2").command));
  ada.finish("e1_2", 0);
  node.restart();
  node.advance(kGraceAfterCancel - 1s);
  EXPECT_TRUE(node.is_running(stubborn));
  node.advance(2s);
  EXPECT_FALSE(node.is_running(stubborn));
  ada.finish("e1_1", 137);
  EXPECT_EQ(ada.progress("e1").tasks.size(), 1);
  EXPECT_EQ(ada.progress("e1").state, JobState::kCancelled);
  EXPECT_EQ(ada.started.size(), 2);
}

TEST(Cancelling, AWrongOrForeignIdCancelsNothing) {
  FakeNode node{{}};
  FakeRunner ada{node, kAda};
  FakeRunner ben{node, kBen};
  ada.submit();
  ben.submit();
  ada.work();
  EXPECT_FALSE(ben.cancel({.ids = {"e2", "e1"}}));
  EXPECT_FALSE(ben.cancel({.ids = {"e2", "e9"}}));
  EXPECT_EQ(ben.progress("e2").state, JobState::kWaiting);
  EXPECT_THAT(ben.cancel({.all = true})->ids, ElementsAre("e2"));
  EXPECT_THAT(node.machine().signals, IsEmpty());
}

TEST(Cancelling, ItSparesATmuxServerAndItsOtherPanes) {
  FakeNode node{{}};
  FakeRunner ada{node, kAda};
  ada.submit();
  ada.work();
  const Pid command = ada.running.at("e1").command;
  const Pid detached = node.start_program(command);
  node.processes().start_session(detached);
  const Pid server = node.start_program(command, nullptr, "tmux: server");
  const Pid editor = node.start_program(server);
  const Pid training = node.use_gpu(node.start_program(server), 0, 1_GiB);
  node.advance(2s);
  ASSERT_TRUE(ada.cancel({.name = "sweep"}));
  node.advance(1min);
  EXPECT_FALSE(node.is_running(command) || node.is_running(detached) || node.is_running(training));
  EXPECT_TRUE(node.is_running(server) && node.is_running(editor));
  EXPECT_EQ(node.report("e1").state(), JobState::kCancelled);
}

TEST(Cancelling, ItEndsARunThatWaits) {
  FakeNode node{{.gpus = 1}};
  FakeRunner ada{node, kAda};
  node.run(kBen);
  const FakeJob waiter = node.run(kAda, waiting("patient"));
  EXPECT_EQ(ada.cancel({.name = "patient"})->waiting, 1);
  EXPECT_THAT(waiter.request->refusal(), Not(IsEmpty()));
  EXPECT_THAT(node.queue(), IsEmpty());
}

/// Submits, restarts the daemon, cancels, or from 4 on lets a job end.
void make_a_move(std::size_t move, FakeNode& node, FakeRunner& user, std::vector<std::string>& ids,
                 std::mt19937& chance) {
  const auto any_id = [&] { return ids[chance() % ids.size()]; };
  if (ids.empty() || move <= 1) {
    const bool waits = !ids.empty() && chance() % 3 == 0;
    const std::string id =
        user.submit(move == 0 ? "1-4%3" : "", waits ? std::vector{any_id()} : std::vector<std::string>{});
    if (parse_submitted_id(id)) ids.push_back(id);
  } else if (move == 2) {
    node.restart();
  } else if (move == 3 && chance() % 3 == 0) {
    EXPECT_TRUE(user.cancel({.ids = {any_id()}}));
  } else if (!user.running.empty()) {
    user.finish(std::string{user.running.begin()->first}, chance() % 8 == 0 ? 1 : 0);
  }
}

TEST(Submitting, WhateverHappensNoJobRunsTwiceAndEachHasARecord) {
  for (unsigned seed = 1; seed <= 6; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 chance{seed};
    FakeNode node{{}};
    FakeRunner ada{node, kAda};
    std::vector<std::string> ids;
    for (int step = 0; step < 50 || !ada.running.empty() || !node.node().submissions().all().empty(); ++step) {
      ASSERT_LT(step, 400);
      make_a_move(step < 50 ? chance() % 6 : 5, node, ada, ids, chance);
      ada.work();
    }
    EXPECT_EQ(std::set<std::string>(ada.started.begin(), ada.started.end()).size(), ada.started.size());
    for (const std::string& id : ids) {
      const Progress progress = ada.progress(id);
      EXPECT_TRUE(progress.is_over()) << id;
      EXPECT_THAT(count_tasks(progress.tasks), testing::AnyOf(0, 4)) << id;
    }
  }
}

TEST(Tasks, RangesAreReadAndWrittenAlike) {
  for (const std::string_view text : {"0", "1-30", "1,4,9", "0-100:10", "1-3,7,10-16:2"})
    EXPECT_EQ(tasks_text(parse_task_range(text)->tasks), text);
  EXPECT_EQ(parse_task_range("3, 1-3 %2")->tasks, (TaskNumbers{1, 2, 3}));
  EXPECT_EQ(parse_task_range("1-30%4")->most_at_once, 4U);
  for (const std::string_view text : {"", "a", "5-1", "1-", "-1", "1-5%0", "1-5:0", "1-25001", "1-4294967295"})
    EXPECT_FALSE(parse_task_range(text)) << text;
}

}  // namespace

}  // namespace gpuyard
