// Replays what the hardware suite has recorded of the driver and of nvidia-smi, in tests/hardware/recorded.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "base/file.h"
#include "probe/nvml/process_figures.h"
#include "shim/details.h"
#include "shim/table.h"

namespace gpuyard {
namespace {

using Recorded = nlohmann::json;

/// Calls `check(record, translation)` for each training case of each run.
void for_each_training(const auto& check) {
  int cases = 0;
  for (const std::string& name : list_folder(GPUYARD_RECORDED_RUNS)) {
    if (!name.ends_with(".json")) continue;
    const auto run = Recorded::parse(read_file(GPUYARD_RECORDED_RUNS "/" + name, (256_MiB).count).value());
    const auto translation =
        pid_translation(run["node"]["driver"]["version"].get<std::string>(), run["in_container"].get<bool>());
    for (const auto& load : run["loads"].items()) {
      if (!load.value().contains("raw")) continue;
      SCOPED_TRACE(name + ", " + load.key());
      check(load.value(), translation);
      ++cases;
    }
  }
  EXPECT_GT(cases, 0);
}

GpuReading replay(const Recorded& raw, const PidTranslation& translation) {
  GpuReading reading;
  if (raw["load"]["status"] == 0) reading.utilization_percent = raw["load"]["gpu"].get<double>();
  if (const Recorded& memory = raw["memory"]; memory["status"] == 0) {
    reading.memory_used = Bytes{memory["used"]};
    reading.memory_total = Bytes{memory["total"]};
    reading.memory_usable = Bytes{memory["total"]} - Bytes{memory["reserved"]};
  }
  nvml::ProcessAnswers answers;
  for (const Recorded& entry : raw["compute"]["entries"]) {
    const Bytes memory{entry["memory"]};
    answers.listed.push_back({.pid = Pid{entry["pid"].get<int>()},
                              .computes = true,
                              .memory = memory.count == nvml::kNotAvailable ? std::nullopt : std::optional{memory}});
  }
  const auto status = raw["samples"]["status"].get<nvml::Status>();
  if (status == nvml::Status::kSuccess || status == nvml::Status::kNotFound) answers.samples.emplace();
  for (const Recorded& one : raw["samples"]["entries"])
    answers.samples->push_back(
        {one["pid"], one["microseconds"], one["sm"], one["memory"], one["encoder"], one["decoder"]});
  nvml::set_processes(answers, translation, reading);
  return reading;
}

/// Whether the daemon could tell every process's figures when the record was made.
bool saw_all(const Recorded& record) {
  const Recorded& spots = record["statuses"].back()["blind_spots"];
  return std::ranges::all_of(spots, [](const Recorded& spot) { return spot == "outside-processes"; });
}

TEST(RecordedRuns, GiveTheTrainingProcessItsLoadAndMemoryOrNothing) {
  for_each_training([](const Recorded& record, const PidTranslation& translation) {
    const Recorded& account = record["done"];
    const Bytes allocated{account["memory_bytes"]};
    const Bytes largest_context{account["context_bytes"][1]};
    double sum = 0;
    int loads = 0;
    for (const Recorded& raw : record["raw"]) {
      for (const GpuProcess& process : replay(raw, translation).processes.value_or(std::vector<GpuProcess>{})) {
        if (process.pid != Pid{account["pid"].get<int>()}) continue;
        EXPECT_TRUE(process.memory ? *process.memory >= allocated && *process.memory <= allocated + largest_context
                                   : !saw_all(record));
        sum += process.utilization_percent.value_or(0);
        loads += process.utilization_percent ? 1 : 0;
      }
    }
    if (!saw_all(record)) return;
    const auto progress = account["progress"].get<std::vector<std::pair<double, double>>>();
    const double timed =
        100 * (progress.back().second - progress[0].second) / (progress.back().first - progress[0].first);
    ASSERT_GT(loads, 0);
    EXPECT_THAT(sum / loads, testing::AllOf(testing::Ge(timed / 3), testing::Le(timed + 15)));
  });
}

TEST(RecordedRuns, GiveAViewWithTheJobsMemoryAndWithoutTheIntruder) {
  for_each_training([](const Recorded& record, const PidTranslation& translation) {
    const Pid pid{record["done"]["pid"].get<int>()};
    const shim::Place card{record["report"]["gpus"][0]["index"].get<int>()};
    const shim::View view{.fractions = {{card, 6_GiB}},
                          .owns = [&](Pid listed) { return translation.lists && listed == pid; },
                          .lists_host_pids = !translation.lists,
                          .card_count = 1};
    const auto output = [&](const char* question) {
      return record["smi"]["real"][question]["output"].get<std::string>();
    };
    const shim::Shares shares = shim::usage_in_table(output("table"), view).shares;
    if (saw_all(record)) {
      EXPECT_GE(shares.at(card).used.value(), record["done"]["memory_bytes"].get<std::uint64_t>() >> 20U);
    }
    for (const std::string& shown :
         {shim::rewrite_table(output("table"), view, shares), shim::rewrite_details(output("details"), view, shares),
          shim::rewrite_details(output("xml"), view, shares)}) {
      const auto names = [&](const Recorded& process) {
        return testing::ContainsRegex(fmt::format("( {0} +(M\\+)?C|Process ID +: {0}\n|<pid>{0}<)", process.dump()));
      };
      EXPECT_THAT(shown, testing::ContainsRegex("6144 ?MiB"));
      EXPECT_THAT(shown, testing::Not(names(record["intruder_pid"])));
      if (saw_all(record)) {
        EXPECT_THAT(shown, names(record["done"]["pid"]));
      }
    }
  });
}

}  // namespace
}  // namespace gpuyard
