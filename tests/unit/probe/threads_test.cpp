#include "probe/threads.h"

#include <gmock/gmock.h>

namespace gpuyard {
namespace {

TEST(MainThreads, AreBlockedOnIoByWhereTheySleepAndNotByTheirStateAlone) {
  using enum MainThread::State;
  const auto state = [](char letter, std::string_view wchan) {
    return parse_main_thread("5 6 7\n", letter, wchan).value().state;
  };
  EXPECT_EQ(state('D', "folio_wait_bit_common"), kBlockedOnIo);
  EXPECT_EQ(state('D', "0"), kBlockedOnIo);
  EXPECT_EQ(state('S', "request_wait_answer"), kBlockedOnIo);
  EXPECT_EQ(state('S', "cl_sync_io_wait"), kBlockedOnIo);
  EXPECT_EQ(state('D', "os_acquire_rwlock_write"), kAsleep);
  EXPECT_EQ(state('S', "do_sys_poll"), kAsleep);
  EXPECT_EQ(state('R', ""), kRunning);
}

TEST(MainThreads, HaveNoTimesWhereTheKernelKeepsNone) {
  EXPECT_EQ(parse_main_thread("2000000000 500000000 9\n", 'R', "").value().wait_seconds, 0.5);
  EXPECT_FALSE(parse_main_thread("0 0 0\n", 'R', ""));
  EXPECT_FALSE(parse_main_thread("", 'R', ""));
}

TEST(Cores, AreIdleWhileTheyWaitForIoToo) {
  EXPECT_EQ(parse_idle_times("cpu  9 9 9 9 9\ncpu0 1 2 3 400 100 0\ncpu3 1 2 3 100 0 0\nintr 5\n"),
            (std::map<int, double>{{0, 5}, {3, 1}}));
}

TEST(Mounts, AreFoundByTheirNumber) {
  constexpr std::string_view kMounts =
      "2 1 8:1 / / rw - ext4 /dev/sda1 rw\n25 2 0:50 / /mnt/lab\\040data rw shared:1 master:2 - nfs4 store:/lab rw\n";
  EXPECT_EQ(find_mount(kMounts, 25), (Mount{"/mnt/lab data", "nfs4"}));
  EXPECT_EQ(find_mount(kMounts, 5), std::nullopt);
}

}  // namespace

}  // namespace gpuyard
