#include "base/terminal_text.h"

#include <gtest/gtest.h>

namespace gpuyard {
namespace {

TEST(WrappedText, BreaksAtSpacesAndIndentsTheRest) {
  EXPECT_EQ(wrapped_text("gpuyard: the load was 31 % for a while\n\nnext\n", 24),
            "gpuyard: the load was\n  31 % for a while\n\nnext\n");
}

TEST(WrappedText, KeepsAFigureWithItsUnit) {
  EXPECT_EQ(wrapped_text("the job booked 3.7 GiB, once", 20), "the job booked\n  3.7 GiB, once");
}

TEST(WrappedText, PutsTheRestOfARowUnderItsLastColumn) {
  EXPECT_EQ(wrapped_text("  --wait   Wait in the queue if need be", 30),
            "  --wait   Wait in the queue\n           if need be");
}

TEST(WrappedText, LeavesWholeWhatAUserWouldCopy) {
  EXPECT_EQ(wrapped_text("run `gpuyard run --gpus 1 -- COMMAND` now", 20),
            "run\n  `gpuyard run --gpus 1 -- COMMAND`\n  now");
  for (const char* line : {"  http://127.0.0.1:9847/job/e17?key=0123456789", "  $ ssh -L 9847:127.0.0.1:9847 gpu1"})
    EXPECT_EQ(wrapped_text(line, 20), line);
}

TEST(WrappedText, IsNotHeldUpByALoneBacktick) {
  EXPECT_EQ(wrapped_text("job a`b has ended after a while", 20), "job a`b has ended\n  after a while");
}

}  // namespace
}  // namespace gpuyard
