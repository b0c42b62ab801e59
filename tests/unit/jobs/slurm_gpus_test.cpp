#include "jobs/slurm_gpus.h"

#include <gmock/gmock.h>

#include <deque>

#include "gpu_examples.h"

namespace gpuyard {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Slurm's files say that its GPUs 0, 1 and 2 are the driver's 2, 0 and 1, and leave out the driver's 3.
class SlurmCards : public testing::Test {
 protected:
  SlurmCards() {
    for (const int index : {0, 1, 2, 3}) driver.gpus.push_back(idle_gpu(index));
    confine(Confinement::kConfined);
  }

  void confine(Confinement confinement) {
    gpus.set_numbering({{{"", "GPU-2222"}, {"", "GPU-0000"}, {"", "GPU-1111"}}, {}, confinement});
  }

  SlurmJob& start(const auto& word) {
    SlurmJob& job = jobs.emplace_back(Job{.kind = JobKind::kSlurm, .start = kMorning},
                                      SlurmJob::State{.started = kBoot, .has_script = true});
    all.push_back(&job);
    if constexpr (std::same_as<decltype(word), const SlurmClaims&>) {
      job.learn(word, false);
    } else {
      job.learn(word);
    }
    gpus.give_listed(job, {all, snapshot});
    return job;
  }
  SlurmJob& given(const char* list) { return start(PrologRecord{.gpus = list}); }
  SlurmJob& claiming(const char* list) { return start(SlurmClaims{.name = "job", .gpus = list}); }

  void use(SlurmJob& job, std::size_t index) {
    gpus.learn_use(job, std::array<const Gpu*, 1>{&driver.gpus.at(index)}, {all, snapshot});
  }

  static std::vector<int> cards(const SlurmJob& job) {
    std::vector<int> indices;
    for (const JobGpu& gpu : job.job().gpus) indices.push_back(gpu.index);
    return indices;
  }
  static bool is_shared(const SlurmJob& job) { return job.job().gpus.at(0).shared; }

  DriverView driver{.settled = true};
  Snapshot snapshot{.now = kBoot + 1s, .interval = 1s, .machine_cores = 8, .driver = &driver};
  SlurmGpus gpus;
  std::deque<SlurmJob> jobs;
  std::vector<SlurmJob*> all;
};

TEST_F(SlurmCards, GoesByTheNumberingAndLeavesOutWhatMatchesNothing) {
  const SlurmJob& job = given("0,2");
  EXPECT_THAT(cards(job), ElementsAre(2, 1));
  EXPECT_EQ(job.job().gpus.at(0).holds.at(0).from, kMorning);
  EXPECT_THAT(cards(given("9,x,-1")), IsEmpty());
  EXPECT_THAT(cards(given("GPU-3333")), ElementsAre(3));
}

TEST_F(SlurmCards, TakesEachUuidOfAMixedListOverTheNumbering) {
  driver.gpus.push_back(mig_instance_of(driver.gpus[3], 0));
  driver.gpus.back().identity.mig->gpu_instance = 7;
  EXPECT_THAT(cards(start(PrologRecord{.gpus = "0,1", .visible_gpus = "0,MIG-GPU-3333/7/0"})),
              testing::UnorderedElementsAre(2, 3));
  ASSERT_EQ(gpus.corrections().size(), 1);
  EXPECT_EQ(gpus.corrections()[0].uuid, "MIG-3-0");
}

TEST_F(SlurmCards, SharesAGpuThatSlurmGaveTwiceAndCorrectsItForBoth) {
  SlurmJob& first = given("0");
  const SlurmJob& second = given("0");
  use(first, 1);
  EXPECT_THAT(cards(second), ElementsAre(1));
  EXPECT_TRUE(is_shared(first) && is_shared(second));
}

TEST_F(SlurmCards, LetsNoClaimChangeAnotherJob) {
  confine(Confinement::kOpen);
  const SlurmJob& honest = claiming("1");
  start(SlurmClaims{.name = "liar", .gpus = "1", .shard = true});
  use(claiming("0"), 0);
  EXPECT_THAT(cards(honest), ElementsAre(0));
  EXPECT_FALSE(is_shared(honest));
  EXPECT_FALSE(is_shared(claiming("1")));
  EXPECT_THAT(gpus.corrections(), IsEmpty());
}

TEST_F(SlurmCards, MovesAConfinedJobToWhereItWorksAndItsIdleNeighbourToWhatIsLeft) {
  SlurmJob& busy = given("0");
  const SlurmJob& idle = given("1");
  driver.gpus[2].xid_counts[79] = 1;
  busy.sample(snapshot, {}, {}, [](Pid /*pid*/) { return false; });
  use(busy, 0);
  EXPECT_THAT(cards(busy), ElementsAre(0));
  EXPECT_THAT(cards(idle), ElementsAre(2));
  EXPECT_FALSE(is_shared(busy) || is_shared(idle));
  EXPECT_EQ(busy.job().totals.find(Source{0}, Channel::kGpuUtilization), nullptr);
  EXPECT_THAT(busy.take_mistaken(), ElementsAre(Source{0}));
  ASSERT_EQ(busy.job().events.size(), 1);
  EXPECT_THAT(busy.job().events[0].text, HasSubstr("taken for GPU 2, but its processes are on GPU 0"));
  EXPECT_THAT(gpus.take_remarks(), testing::Contains(HasSubstr("Slurm's GPU 0 is GPU 0, where its files say GPU 2")));
  all.clear();
  EXPECT_THAT(cards(given("0")), ElementsAre(0));
}

TEST_F(SlurmCards, FindsTwoGpusInWhateverOrderTheJobComesToThem) {
  SlurmJob& job = given("0,1");
  use(job, 1);
  use(job, 2);
  EXPECT_THAT(cards(job), testing::UnorderedElementsAre(1, 2));
}

TEST_F(SlurmCards, TakesAnIdleJobsGpuFromWhatItsCgroupMayOpen) {
  SlurmJob& job = given("0");
  gpus.learn_closed(job, {"GPU-2222", "GPU-0000"}, {all, snapshot});
  EXPECT_THAT(cards(job), ElementsAre(1));
  use(job, 0);
  use(job, 3);
  EXPECT_THAT(cards(SlurmJob{job.take_update()}), ElementsAre(1));
}

TEST_F(SlurmCards, ChargesNoGpuWhileSeveralCouldBeTheOne) {
  SlurmJob& job = given("0");
  gpus.learn_closed(job, {"GPU-2222"}, {all, snapshot});
  EXPECT_THAT(cards(job), IsEmpty());
  use(job, 1);
  EXPECT_THAT(cards(job), ElementsAre(1));
}

TEST_F(SlurmCards, DoesNotTakeAGpuThatIsOpenToAllForAConfinedJobs) {
  SlurmJob& job = given("0");
  use(job, 3);
  EXPECT_THAT(cards(job), ElementsAre(2));
}

TEST_F(SlurmCards, TellsCudasReadingOfSlurmsIndexFromAScriptsOwnChoice) {
  confine(Confinement::kOpen);
  SlurmJob& job = given("0");
  use(job, 1);
  EXPECT_THAT(cards(job), ElementsAre(2));
  use(job, 0);
  EXPECT_THAT(cards(job), ElementsAre(0));
  use(job, 2);
  EXPECT_THAT(cards(job), ElementsAre(0));
}

TEST_F(SlurmCards, AllowsForCudaPuttingTheFastestModelFirst) {
  confine(Confinement::kOpen);
  driver.gpus[1].identity.name = "Faster";
  SlurmJob& job = given("0");
  use(job, 1);
  EXPECT_THAT(cards(job), ElementsAre(1));
}

TEST_F(SlurmCards, ChargesAJobWithoutAListWhatItUsesUnlessThatIsSlurmsToGive) {
  confine(Confinement::kOpen);
  given("0");
  SlurmJob& unlisted = claiming("");
  SlurmJob& given_none = given("");
  for (const std::size_t index : {2U, 1U, 3U}) {
    use(unlisted, index);
    use(given_none, index);
  }
  EXPECT_THAT(cards(unlisted), ElementsAre(1, 3));
  EXPECT_THAT(cards(given_none), ElementsAre(3));
  EXPECT_TRUE(is_shared(unlisted));
}

TEST_F(SlurmCards, TakesAGuessFromAnotherJobOnTheKernelsWordAlone) {
  const SlurmJob& idle = claiming("1");
  use(claiming("0"), 0);
  EXPECT_THAT(cards(idle), IsEmpty());
  EXPECT_THAT(cards(claiming("1")), IsEmpty());
}

}  // namespace
}  // namespace gpuyard
