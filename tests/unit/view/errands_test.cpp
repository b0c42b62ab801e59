#include "view/errands.h"

#include <gmock/gmock.h>

namespace gpuyard {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

TEST(Errands, ConcernOnlyThoseWhoMaySeeTheJob) {
  Errands errands;
  errands.add({.name = {"17", "hpc"}, .user = "bob"});
  EXPECT_THAT(errands.concerning({.id = "17"}), SizeIs(1));
  EXPECT_THAT(errands.concerning({.id = "17", .cluster = "hpc", .user = "bob"}), SizeIs(1));
  EXPECT_THAT(errands.concerning({.id = "17", .user = "ann"}), IsEmpty());
  EXPECT_THAT(errands.concerning({.id = "17", .cluster = "lab"}), IsEmpty());
  EXPECT_THAT(errands.concerning({.id = "1"}), IsEmpty());
}

TEST(Errands, ConcernBothUsersOfAnIdThatCameRoundAgain) {
  Errands errands;
  for (const char* user : {"bob", "ann", "ann"}) errands.add({.name = {"17", "hpc"}, .user = user});
  for (const char* user : {"bob", "ann"}) EXPECT_THAT(errands.concerning({.id = "17", .user = user}), SizeIs(1));
}

}  // namespace
}  // namespace gpuyard
