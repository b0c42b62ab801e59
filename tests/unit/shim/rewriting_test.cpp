#include "shim/question.h"
#include "views.h"

namespace gpuyard::shim {
namespace {

constexpr std::string_view kTwoCards = R"(+------------------------------------------------+
| NVIDIA-SMI 1.0                                 |
|==========+==========================+==========|
|   0  A   |                          |          |
| 30%      |     9000MiB /  16384MiB  |     37%  |
+----------+--------------------------+----------+
|   1  B   |                          |          |
| 30%      |     5500MiB /  16384MiB  |     37%  |
+----------+--------------------------+----------+

+------------------------------------------------+
| Processes:                                     |
|  GPU  GI  CI  PID  Type  Process name   Memory |
|================================================|
|    0 N/A N/A   10     C  train         9000MiB |
|    1 N/A N/A   20     C  a | b 7       4000MiB |
|    1 N/A N/A   30     C  plot          1500MiB |
|    1 N/A N/A   40     C  unknown           N/A |
+------------------------------------------------+
)";

constexpr std::string_view kSharedInstance = R"(+-------------------------------------------+
| MIG devices:                              |
|==============+=====================+======|
|  0  1  0  0  |   900MiB / 8000MiB  |  14  |
+--------------+                     +------+
|  0  1  1  1  |                     |  14  |
+--------------+---------------------+------+
)";

TEST(TableView, ShowsOneCardWithItsLimitAndOwnProcesses) {
  EXPECT_EQ(table_seen(kTwoCards, view_of({{{1}, kFourGigabytes}}, {20})),
            R"(+------------------------------------------------+
| NVIDIA-SMI 1.0                                 |
|==========+==========================+==========|
|   1  B   |                          |          |
| 30%      |     4000MiB /   3814MiB  |     37%  |
+----------+--------------------------+----------+

+------------------------------------------------+
| Processes:                                     |
|  GPU  GI  CI  PID  Type  Process name   Memory |
|================================================|
|    1 N/A N/A   20     C  a | b 7       4000MiB |
+------------------------------------------------+
)");
}

TEST(TableView, KnowsWhenTheLimitIsPassed) {
  EXPECT_TRUE(usage_in_table(kTwoCards, view_of({{{1}, kFourGigabytes}}, {20})).over_limit);
  EXPECT_FALSE(usage_in_table(kTwoCards, view_of({{{1}, 4000_MiB}}, {20})).over_limit);
  EXPECT_FALSE(usage_in_table(kTwoCards, view_of({{{1}, kWhole}}, {20, 30})).over_limit);
}

TEST(TableView, AnUnknownProcessMemoryIsNotZero) {
  EXPECT_THAT(table_seen(kTwoCards, view_of({{{1}, kFourGigabytes}}, {30, 40})),
              HasSubstr("|         N/A /   3814MiB  |"));
}

TEST(TableView, InAContainerAFractionsMemoryIsUnknownAndNotZero) {
  const auto with = [](std::string_view from, std::string_view to) {
    std::string table{kTwoCards};
    return table.replace(table.find(from), from.size(), to);
  };
  const View view = view_of({{{0}, kFourGigabytes}}, {10});
  const auto unknown = HasSubstr("|         N/A /   3814MiB  |");
  EXPECT_THAT(table_seen(with("train         9000MiB", "train            0MiB"), view), unknown);
  EXPECT_THAT(table_seen(with("|    0 N/A N/A   10     C  train         9000MiB |\n", ""), view), unknown);
  View under_host_pids = view_of({{{0}, kFourGigabytes}});
  under_host_pids.lists_host_pids = true;
  EXPECT_THAT(table_seen(kTwoCards, under_host_pids), testing::AllOf(unknown, Not(HasSubstr("No running processes"))));
}

TEST(TableView, AWholeCardKeepsTheDriversFigures) {
  const std::string seen = table_seen(kTwoCards, view_of({{{0}, kWhole}}));
  EXPECT_THAT(seen, HasSubstr("9000MiB /  16384MiB"));
  EXPECT_THAT(seen, HasSubstr("|  No running processes found                    |\n+--"));
}

TEST(TableView, ASecondComputeInstanceShowsTheMemoryThatItShares) {
  const std::string table = "\n\n" + std::string{kSharedInstance};
  EXPECT_THAT(table_seen(table, view_of({{{0, 1}, kWhole}})),
              testing::EndsWith("=|\n|  0  1  1  1  |   900MiB / 8000MiB  |  14  |\n+--------------+-----------------"
                                "----+------+\n"));
  EXPECT_EQ(usage_in_table(table, view_of({{{0, 0}, kWhole}, {{0, 1}, kWhole}})).shares.at({0}).total, 8000);
}

TEST(AnyView, LeavesAComplaintAsItIs) {
  const std::string complaint = "Failed to initialize NVML: Driver/library version mismatch\nNVML version: 580.65";
  const View view = view_of({{{1}, kFourGigabytes}});
  EXPECT_EQ(table_seen(complaint, view), complaint);
  EXPECT_EQ(rewrite_list(complaint, view), complaint);
  EXPECT_EQ(rewrite_details(complaint, view, {}), complaint);
}

TEST(CsvView, FiguresAddUpAndUnknownOnesStayUnknown) {
  const View view = view_of({{{1}, kFourGigabytes}, {{3}, kFourGigabytes}, {{4}, kFourGigabytes}});
  const Shares shares{{{1}, {3814, 4000}}, {{3}, {3814, std::nullopt}}, {{4}, {3814, 14}}};
  const CsvLayout layout{{"memory.free", "count", "memory.used", "memory.total", "memory.reserved"}, false};
  EXPECT_EQ(rewrite_gpu_query("9 MiB, 8, 6 MiB, 16 MiB, 1 MiB\n9, 8, 6, 16, 1\n[N/A], 8, [N/A], [N/A], [N/A]\n", layout,
                              view, shares),
            "0 MiB, 3, 4000 MiB, 3814 MiB, 0 MiB\n[N/A], 3, [N/A], 3814, 0\n[N/A], 3, [N/A], [N/A], [N/A]\n");
}

TEST(CsvView, ANameWithCommasDoesNotPassForAPid) {
  const View view = view_of({{{0}, kWhole}}, {20});
  EXPECT_EQ(rewrite_process_query("process_name, pid\na, 20, 30\nb, 30, 20\n", {{"name", "pid"}}, view, false),
            "process_name, pid\nb, 30, 20\n");
  EXPECT_EQ(rewrite_process_query("20, a, b\n30, c\n", {{"pid", "name"}, false}, view, true), "a, b\n");
}

TEST(DetailsView, KeepsOnlyTheHeldInstanceAndItsProcessesInXml) {
  const auto instance = [](int slot, int total) {
    return fmt::format(
        "<mig_device>\n<index>{}</index>\n<fb_memory_usage>\n<total>{} "
        "MiB</total>\n</fb_memory_usage>\n</mig_device>\n",
        slot, total);
  };
  const auto process = [](int pid) { return fmt::format("<process_info>\n<pid>{}</pid>\n</process_info>\n", pid); };
  const auto log = [](const std::string& instances, const std::string& processes) {
    return fmt::format(
        "<nvidia_smi_log>\n<gpu "
        "id=\"a\">\n<mig_devices>\n{}</mig_devices>\n<processes>\n{}</processes>\n</gpu>\n</nvidia_smi_log>\n",
        instances, processes);
  };
  EXPECT_EQ(rewrite_details(log(instance(0, 8000) + instance(1, 8000), process(10) + process(20)),
                            view_of({{{2, 1}, kFourGigabytes}}, {20}), {{{2, 1}, {3814, 0}}}),
            log(instance(1, 3814), process(20)));
}

std::optional<Question> asked(const std::vector<std::string>& words) { return read_question(words); }

TEST(Question, TakesEverySpellingOfAnOption) {
  for (const auto& words : std::vector<std::vector<std::string>>{
           {"-i", "1", "-l", "2"}, {"--id=1", "--loop=2"}, {"--id", "1", "--loop-ms", "2000"}, {"-i1", "-lms=2000"}}) {
    const auto question = asked(words);
    ASSERT_TRUE(question) << words[0];
    EXPECT_EQ(question->ids, "1");
    EXPECT_EQ(question->period, 2s);
  }
  EXPECT_EQ(asked({"-l", "-q"})->period, 5s);
}

TEST(Question, AsksForThePidWhenTheUserDoesNot) {
  EXPECT_THAT(asked({"--query-compute-apps", "name", "--format", "csv", "-f", "log"})->words,
              ElementsAre("--query-compute-apps=pid,name", "--format=csv"));
}

TEST(Question, LeavesOtherUsesToTheRealTool) {
  for (const auto& words : std::vector<std::vector<std::string>>{{"pmon", "-i", "0"},
                                                                 {"-i", "0", "-pl", "200"},
                                                                 {"-h"},
                                                                 {"-q", "-u"},
                                                                 {"-l", "0"},
                                                                 {"-i"},
                                                                 {"-L", "-q"},
                                                                 {""}})
    EXPECT_FALSE(asked(words)) << words[0];
}

}  // namespace
}  // namespace gpuyard::shim
