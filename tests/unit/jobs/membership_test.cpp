#include "jobs/membership.h"

#include <gmock/gmock.h>

#include "gpu_examples.h"

namespace gpuyard {
namespace {

class Membership : public testing::Test {
 protected:
  Membership() {
    born(10, 1, 100);
    born(20, 10, 300);
  }

  void born(int pid, int parent, std::uint64_t ticks, Uid uid = kAda, std::string claimed = "") {
    processes[Pid{pid}] = {
        .id = {Pid{pid}, ticks}, .parent = Pid{parent}, .uid = uid, .claimed_job = std::move(claimed)};
  }

  /// 0 for none.
  std::int64_t job_of(int pid) {
    members = assign_members(processes, claims, members);
    return members.contains(Pid{pid}) ? raw(members[Pid{pid}].job) : 0;
  }

  Processes processes;
  Members members;
  Holder shell{.process = {Pid{10}, 100}, .since_ticks = 200};
  std::vector<Ties> claims{{JobKey{1}, "e1", kAda, {&shell, 1}}};
};

TEST_F(Membership, KeepsTheOldChildrenOfOneWhoLeftAndNotTheNew) {
  born(21, 20, 310);
  ASSERT_EQ(job_of(21), 1);
  claims[0].leavers = {&processes[Pid{20}].id, 1};
  born(22, 20, 400);
  EXPECT_EQ(job_of(20), 0);
  EXPECT_EQ(job_of(21), 1);
  EXPECT_EQ(job_of(22), 0);
}

TEST_F(Membership, TakesTheHoldersDescendantsButNotItsEarlierChildren) {
  born(21, 20, 310);
  born(15, 10, 150);
  born(16, 15, 400);
  EXPECT_EQ(job_of(21), 1);
  EXPECT_EQ(job_of(15), 0);
  EXPECT_EQ(job_of(16), 0);
}

TEST_F(Membership, GoesToTheNearestHolderWhateverAProcessClaims) {
  const Holder inner{.process = {Pid{20}, 300}, .since_ticks = 300};
  claims.push_back({JobKey{2}, "e2", kAda, {&inner, 1}});
  born(21, 20, 310, kAda, "e1");
  EXPECT_EQ(job_of(21), 2);
}

TEST_F(Membership, FollowsTheVariableOnlyForTheOwner) {
  born(30, 1, 500, kAda, "e1");
  born(31, 1, 500, kBen, "e1");
  born(32, 1, 500, kAda, "e99");
  EXPECT_EQ(job_of(30), 1);
  for (const int stranger : {31, 32}) EXPECT_EQ(job_of(stranger), 0);
}

TEST_F(Membership, FollowsAMembersChildThatBecomesAnotherUserAsUnderSudo) {
  born(33, 20, 500, kBen);
  EXPECT_EQ(job_of(33), 1);
}

TEST_F(Membership, OutlastsTheHolderButNotTheProcess) {
  ASSERT_EQ(job_of(20), 1);
  processes.erase(Pid{10});
  claims[0].holders = {};
  born(21, 20, 600);
  EXPECT_EQ(job_of(21), 1);
  born(20, 1, 900);
  EXPECT_EQ(job_of(20), 0);
}

TEST_F(Membership, IsNotGivenToAProcessThatGotTheHoldersPid) {
  born(10, 1, 800);
  born(40, 10, 810);
  EXPECT_EQ(job_of(40), 0);
}

}  // namespace
}  // namespace gpuyard
