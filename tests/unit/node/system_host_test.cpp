#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "base/child.h"
#include "node/host/notifier.h"
#include "probe/procfs.h"
#include "probe/signals.h"

namespace gpuyard {
namespace {

TEST(Signals, NeverReachALaterProcessWithTheSamePid) {
  const Pid child = start_child({.program = "/bin/sleep", .arguments = {"sleep", "60"}}).or_throw();
  const ProcessId now = read_process(child)->id;
  EXPECT_FALSE(signal_process({child, now.start_ticks - 1}, SIGKILL).or_throw());
  EXPECT_TRUE(signal_process(now, SIGTERM).or_throw());
  int status = 0;
  ::waitpid(raw(child), &status, 0);
  EXPECT_EQ(WTERMSIG(status), SIGTERM);
  EXPECT_FALSE(signal_process(now, SIGKILL).or_throw());
}

TEST(NotifyCommand, ThatHangsIsBoundedInNumberAndTime) {
  Notifier notifier{{"/bin/sleep", "600"}};
  Instant now = instant_now();
  for (int count = 0; count < 1000; ++count) notifier.notify({}, now);
  EXPECT_EQ(notifier.backlog(), Notifier::kMostRunning + Notifier::kMostWaiting);
  while (notifier.backlog() > 0) {
    notifier.tend(now += Notifier::kLongestRun);
    std::this_thread::yield();
  }
  EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), -1) << "a child is left";
}

}  // namespace
}  // namespace gpuyard
