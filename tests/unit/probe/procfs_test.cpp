#include "probe/procfs.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe/allowance.h"
#include "probe/process_table.h"
#include "probe/usage_reader.h"
#include "temporary_folder.h"

namespace gpuyard {
namespace {

TEST(ProcStat, IsNotFooledByAProcessName) {
  const auto stat = parse_stat("9 (a) Z 1 (b) S 7 9 9 0 -1 4194368 120 0 0 0 3 4 50 6 20 0 2 0 777 1000 250 0\n");
  EXPECT_EQ(stat->name, "a) Z 1 (b");
  EXPECT_EQ(stat->parent, Pid{7});
  EXPECT_TRUE(stat->forked);
  EXPECT_EQ(stat->children_ticks, 56);
  EXPECT_EQ(stat->start_ticks, 777);
  EXPECT_FALSE(parse_stat("9 (a) S 7 9"));
}

TEST(ProcessTable, SeesAChildComeAndGo) {
  ProcessTable table{system_processes()};
  table.refresh();
  const pid_t child = ::fork();
  if (child == 0) ::_exit(::pause());
  table.refresh();
  ASSERT_NE(table.find(Pid{child}), nullptr);
  const Process seen = *table.find(Pid{child});
  UsageReader reader{seen.id};
  EXPECT_EQ(seen.parent, Pid{::getpid()});
  EXPECT_GT(reader.read()->anonymous, Bytes{});
  EXPECT_FALSE(UsageReader({seen.id.pid, seen.id.start_ticks + 1}).read());

  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
  EXPECT_FALSE(reader.read());
  // The kernel's count of tasks may not have changed, if another was born meanwhile; its last PID then has.
  table.refresh();
  EXPECT_EQ(table.find(Pid{child}), nullptr);
}

TEST(CgroupAllowance, IsTheTightestLimitOnTheWayUp) {
  const TemporaryFolder root;
  root.write("a/memory.max", "1073741824\n");
  root.write("a/b/memory.max", "max\n");
  root.write("a/b/cpu.max", "150000 100000\n");
  root.write("memory/c/memory.limit_in_bytes", "2147483648\n");
  root.write("cpu/c/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cgroup_allowance("0::/a/b\n", root.path()).memory, 1_GiB);
  EXPECT_EQ(cgroup_allowance("0::/a/b\n", root.path()).cores, 1.5);
  EXPECT_EQ(cgroup_allowance("4:memory:/c\n2:cpu,cpuacct:/c\n", root.path()).memory, 2_GiB);
  EXPECT_EQ(cgroup_allowance("4:memory:/c\n2:cpu,cpuacct:/c\n", root.path()).cores, std::nullopt);
}

}  // namespace
}  // namespace gpuyard
