// Output of real drivers, from R390 to R610.

#include "base/file.h"
#include "base/text.h"
#include "views.h"

namespace gpuyard::shim {
namespace {

class Captures : public testing::Test {
 protected:
  void SetUp() override {
    const auto corpus = environment_variable("GPUYARD_TEST_CORPUS");
    if (!corpus) GTEST_SKIP() << "GPUYARD_TEST_CORPUS is not set";
    folder_ = *corpus + "/samples/nvidia-smi/";
  }

  [[nodiscard]] std::string capture(const std::string& name) const { return read_file(folder_ + name).value(); }

  [[nodiscard]] std::vector<std::string> named(std::string_view start) const {
    std::vector<std::string> names = list_folder(folder_);
    std::erase_if(names, [&](const std::string& name) { return !name.starts_with(start); });
    EXPECT_FALSE(names.empty()) << start;
    return names;
  }

  [[nodiscard]] std::vector<std::string> tables() const {
    std::vector<std::string> names = named("table-");
    std::ranges::copy(named("fragment-"), std::back_inserter(names));
    return names;
  }

 private:
  std::string folder_;
};

/// A line's width, and where its bars and corners are.
std::string frame_of(std::string_view line) {
  std::string frame{line};
  std::ranges::replace_if(frame, [](char letter) { return letter != '|' && letter != '+'; }, ' ');
  return frame;
}

CsvLayout layout_of(std::string_view csv) {
  CsvLayout layout;
  for (const auto heading : split(lines_of(csv)[0], ',')) layout.fields.emplace_back(split(trim(heading), ' ')[0]);
  return layout;
}

std::map<std::string, std::string> first_row(std::string_view csv) {
  const auto cells = split(lines_of(csv).at(1), ',');
  std::map<std::string, std::string> row;
  std::size_t column = 0;
  for (const std::string& field : layout_of(csv).fields) row[field] = trim(cells.at(column++));
  return row;
}

TEST_F(Captures, WhoeverHoldsEverythingSeesEveryTableUnchanged) {
  View view{.owns = [](Pid) { return true; }};
  for (int index = 0; index < 8; ++index) view.fractions[{index}] = kWhole;
  for (const std::string& name : tables()) EXPECT_EQ(table_seen(capture(name), view), capture(name)) << name;
}

TEST_F(Captures, EveryTableStaysAlignedAndHidesOthersProcesses) {
  for (const std::string& name : tables()) {
    const std::string table = capture(name);
    std::set<std::string> frames;
    for (const auto line : lines_of(table)) frames.insert(frame_of(line));
    for (const Bytes fraction : {1_MiB, kFourGigabytes, 180_GiB}) {
      for (const Place place : {Place{0}, Place{0, 1}, Place{4}}) {
        const std::string seen = table_seen(table, view_of({{place, fraction}}));
        for (const auto line : lines_of(seen)) EXPECT_TRUE(frames.contains(frame_of(line))) << name << "\n" << seen;
        EXPECT_THAT(seen, Not(testing::ContainsRegex(" [CG]   [^|]*MiB \\|"))) << name;
      }
    }
    if (name.find("empty") != std::string::npos || name.find("jetson") != std::string::npos) continue;
    EXPECT_THAT(table_seen(table, view_of({{{0}, kWhole}})), HasSubstr("No running processes found")) << name;
  }
}

TEST_F(Captures, EachLayoutGivesTheSumOfOwnProcesses) {
  struct Case {
    std::string name;
    int index;
    std::set<int> pids;
    std::string cell;
  };
  for (const auto& [name, index, pids, cell] :
       std::vector<Case>{{"table-390-8gpu-processes.txt", 4, {14293, 14295, 1032}, "|    290MiB /  3814MiB |"},
                         {"table-440-container-empty-process-box.txt", 1, {}, "|       N/A /  3814MiB |"},
                         {"table-450-long-pids.txt", 1, {1111021}, "|    244MiB /  3814MiB |"},
                         {"table-470-idle.txt", 0, {}, "|      0MiB /  3814MiB |"},
                         {"table-525-8gpu-err.txt", 4, {2111354}, "ERR! / ERR! |      0MiB /  3814MiB |"},
                         {"table-535-8gpu-mig.txt", 7, {}, "|                  N/A |     N/A"},
                         {"table-550-8gpu-long-name.txt", 7, {}, "|       0MiB /   3814MiB |"},
                         {"table-550-processes.txt", 0, {592591}, "|     646MiB /   3814MiB |"},
                         {"table-570-mps-in-container.txt", 0, {1}, "|     246MiB /   3814MiB |"},
                         {"table-580-gb10.txt", 0, {4174}, "| Not Supported          |"},
                         {"table-595-graphics.txt", 0, {2165, 5022}, "|     528MiB /   3814MiB |"},
                         {"table-610-new-header.txt", 0, {28511}, "|     230MiB /   3814MiB |"}}) {
    const std::string seen = table_seen(capture(name), view_of({{{index}, kFourGigabytes}}, pids));
    EXPECT_THAT(seen, HasSubstr(cell)) << name;
    EXPECT_EQ(seen.find("Default"), seen.rfind("Default")) << name << " shows more than one card";
  }
}

TEST_F(Captures, AnEmptyProcessBoxIsToldFromAnIdleGpu) {
  const View view = view_of({{{0}, kFourGigabytes}});
  EXPECT_TRUE(usage_in_table(capture("table-440-container-empty-process-box.txt"), view).processes_hidden);
  EXPECT_FALSE(usage_in_table(capture("table-470-idle.txt"), view).processes_hidden);
}

TEST_F(Captures, EveryFormatAgreesOnOneH100) {
  const View view = view_of({{{0}, kFourGigabytes}}, {11328});
  const std::string table = capture("table-590-h100-processes.txt");
  const Shares shares = usage_in_table(table, view).shares;
  EXPECT_THAT(table_seen(table, view), HasSubstr("1542MiB /   3814MiB"));

  const std::string details = rewrite_details(capture("q-590-h100.txt"), view, shares);
  EXPECT_THAT(details, testing::ContainsRegex("FB Memory Usage\n +Total +: 3814 MiB\n +Reserved +: 0 MiB\n +Used +: "
                                              "1542 MiB\n +Free +: 2272 MiB\n +BAR1 Memory Usage\n +Total +: 131072"));
  EXPECT_THAT(details, testing::ContainsRegex("Processes\n[^\n]*\n[^\n]*\n +Process ID +: 11328\n[^\n]*\n[^\n]*\n[^\n]*"
                                              "1542 MiB\n +Capabilities"));

  const std::string apps = capture("query-compute-apps-590.csv");
  const auto rows = lines_of(apps);
  EXPECT_THAT(lines_of(rewrite_process_query(apps, layout_of(apps), view, false)), ElementsAre(rows[0], rows[2]));

  for (const std::string& name : named("query-gpu-")) {
    const std::string csv = capture(name);
    auto expected = first_row(csv);
    expected["memory.total"] = "3814 MiB";
    expected["memory.reserved"] = "0 MiB";
    expected["memory.used"] = "1542 MiB";
    expected["memory.free"] = "2272 MiB";
    EXPECT_EQ(first_row(rewrite_gpu_query(csv, layout_of(csv), view, shares)), expected) << name;
  }
}

TEST_F(Captures, DetailsChangeNothingElse) {
  const std::string text = capture("q-590-h100.txt");
  EXPECT_EQ(rewrite_details(text, view_of({{{0}, kWhole}}, {11327, 11328, 11345}), {}), text);
  EXPECT_THAT(rewrite_details(text, view_of({{{0}, kWhole}}), {}),
              HasSubstr(fmt::format("\n{:<{}}: None\n    Capabilities", "    Processes",
                                    text.find(':') - text.find("Timestamp"))));

  const std::string xml = capture("q-x-570-a100.xml");
  std::string expected = xml;
  for (const auto& [from, to] :
       {std::pair<std::string, std::string>{">40960 ", ">3814 "}, {">518 ", ">0 "}, {">40443 ", ">3814 "}})
    expected.replace(expected.find(from), from.size(), to);
  EXPECT_EQ(rewrite_details(xml, view_of({{{0}, kFourGigabytes}}), {{{0}, {3814, 0}}}), expected);
}

TEST_F(Captures, AMigInstanceStandsForItsCard) {
  const std::string list = capture("list-590-mig.txt");
  EXPECT_EQ(places_in_list(list).at("MIG-00000002-0000-0000-0000-000000000002"), (Place{0, 2}));
  EXPECT_THAT(lines_of(rewrite_list(list, view_of({{{0, 2}, kWhole}}))),
              ElementsAre(lines_of(list)[0], lines_of(list)[3]));
  EXPECT_EQ(rewrite_list(capture("list-610.txt"), view_of({{{0}, kWhole}})), capture("list-610.txt"));
  EXPECT_EQ(rewrite_list(capture("list-610.txt"), view_of({{{1}, kWhole}})), "");

  const std::string table = capture("table-590-h100-mig-processes.txt");
  const std::string part = table_seen(table, view_of({{{0, 0}, kFourGigabytes}}, {21180}));
  EXPECT_THAT(part, HasSubstr("|    2296MiB /   3814MiB |"));
  EXPECT_THAT(part, HasSubstr("|            2296MiB /  3814MiB    |"));
  EXPECT_THAT(part, HasSubstr("|    0    2    0            21180 "));
  EXPECT_THAT(part, Not(HasSubstr("20096MiB")));
  EXPECT_THAT(table_seen(table, view_of({{{0, 1}, kWhole}})), HasSubstr("|       0MiB /  20096MiB |"));
}

}  // namespace
}  // namespace gpuyard::shim
