#include "history/history.h"

#include <gmock/gmock.h>

#include <random>

#include "base/file.h"
#include "gpu_examples.h"
#include "history/series_codec.h"
#include "model/thinning.h"
#include "temporary_folder.h"

namespace gpuyard {
namespace {

std::vector<Finding> count_rows(const JobPart& part) {
  return {{.code = part.job.end ? "ended" : "running", .evidence = std::to_string(part.series.size())}};
}

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

Row sample_at(WallTime start, Duration length, double cores) {
  Row row{.start = start, .end = start + length};
  row.set(kHost, Channel::kCpuCores, cores);
  return row;
}

class Stored : public testing::Test {
 protected:
  void reopen() { history = std::make_unique<History>(path, Disk::kLocal, count_rows); }

  Job add(const std::string& id, Duration from, std::optional<Duration> to, const std::string& user = "ada",
          int samples = 1) {
    JobUpdate update{.job = {.key = JobKey{++last_key},
                             .cluster = "lab",
                             .id = id,
                             .user = user,
                             .partition = "vision",
                             .start = kMorning + from}};
    if (to) update.job.end = kMorning + *to;
    for (int second = 0; second < samples; ++second)
      update.samples.push_back(sample_at(update.job.start + second * 1s, 1s, second));
    history->jobs().stage(update);
    history->commit();
    return update.job;
  }

  std::vector<std::string> ids(const JobFilter& filter = {}) {
    std::vector<std::string> found;
    for (const Job& job : history->search().list(filter).jobs) found.push_back(job.id);
    return found;
  }

  std::int64_t series_bytes(const Job& job) {
    return Database{path}.number("SELECT sum(length(chunk)) FROM series WHERE job = ?", job.key).value_or(0);
  }

  TemporaryFolder folder;
  std::string path = folder.path() + "/history.db";
  std::unique_ptr<History> history = std::make_unique<History>(path, Disk::kLocal, count_rows);
  std::int64_t last_key = 0;
};

TEST_F(Stored, KeepsAJobsStacksInFewChunksUntilItsSeriesExpires) {
  Job job = add("1", 0h, std::nullopt);
  job.owner_key = "key";
  for (int second = 0; second < 100; ++second) {
    ProfileBuilder stacks;
    stacks.begin_slice(job.start + second * 1s, job.start + (second + 1) * 1s);
    stacks.add({{"train.py", "train", 88}}, Activity::kLoader, {}, 1);
    history->jobs().stage({.job = job, .profile = stacks.take()});
    history->commit(History::Outlasting::kTheDaemon);
  }
  const auto chunks = [&] { return Database{path}.number("SELECT count(*) FROM profiles"); };
  EXPECT_LE(chunks(), 40);
  job.end = job.start + 100s;
  history->jobs().stage({job});
  history->commit();
  reopen();
  EXPECT_EQ(history->jobs().profile(job).value().slices.size(), 100);
  EXPECT_EQ(chunks(), 1);
  history->pruner().prune({.series = 1h}, *job.end + 2h);
  EXPECT_FALSE(history->jobs().profile(job));
  EXPECT_EQ(chunks(), 0);
}

TEST_F(Stored, ListsByTheStateThatEachJobHas) {
  std::vector<Ending> endings{{.exit_code = 0}, {.exit_code = 1}, {.signal = 9}, {}};
  for (const auto& [state, name] : names(JobState{})) {
    if (is_failure(state)) endings.push_back({.exit_code = 0, .state = state});
  }
  std::map<JobState, std::vector<std::string>> wanted{{JobState::kRunning, {"runs"}}};
  add("runs", 0h, std::nullopt);
  for (const Ending& ending : endings) {
    for (const std::uint64_t kills : {0, 1}) {
      Job job = add(std::to_string(last_key), last_key * 1h, 100h);
      std::tie(job.ending, job.oom_kills) = std::pair{ending, kills};
      history->jobs().stage({job});
      wanted[job.state()].insert(wanted[job.state()].begin(), job.id);
    }
  }
  history->commit();
  for (const auto& [state, name] : names(JobState{})) EXPECT_EQ(ids({.states = {state}}), wanted[state]) << name;
  EXPECT_THAT(ids({.limit = 3, .states = {JobState::kRunning, JobState::kSucceeded}}), ElementsAre("2", "1", "runs"));
}

TEST_F(Stored, ListsNoRunningJobInARangeThatHasNotBegun) {
  add("runs", 0h, std::nullopt);
  EXPECT_THAT(ids({.since = std::max(wall_now(), kMorning) + 1h}), IsEmpty());
}

TEST_F(Stored, TakesBackRowsThatTurnOutToBeAnIntruders) {
  JobUpdate update{add("e1", 0h, std::nullopt, "ada", 0)};
  for (const bool is_saved : {true, false}) {
    Row row = sample_at(kMorning + (is_saved ? 0s : 1s), 1s, 1);
    row.set(Source{0}, Channel::kGpuUtilization, 70);
    row.set(Source{0}, Channel::kGpuCardFigures, 100);
    history->jobs().stage({update.job, {row}});
    if (is_saved) history->commit();
  }
  history->jobs().stage({.job = update.job, .disowned = {Source{0}}});
  history->commit();
  reopen();
  const Series rows = history->jobs().series(update.job).value();
  ASSERT_EQ(rows.size(), 2);
  for (const Row& row : rows) {
    EXPECT_EQ(row.cells.max(Source{0}, Channel::kGpuUtilization), 0);
    EXPECT_EQ(row.cells.max(Source{0}, Channel::kGpuIntrudersUtilization), 70);
  }
}

TEST_F(Stored, ListsTheJobsThatRanInARangeNewestFirst) {
  add("long", 0h, 10h);
  add("early", 1h, 2h);
  add("running", 3h, std::nullopt, "ben");
  add("late", 8h, 9h);
  EXPECT_THAT(ids({.since = kMorning + 5h, .until = kMorning + 6h}), ElementsAre("running", "long"));
  EXPECT_THAT(ids({.user = "ben", .partition = "vision"}), ElementsAre("running"));
  EXPECT_THAT(ids({.user = "' OR 1=1 --"}), IsEmpty());
}

TEST_F(Stored, PagesThroughJobsThatStartedTogetherWhileNewOnesArrive) {
  for (const char* id : {"a", "b", "c"}) add(id, 0h, 1h);
  const JobPage first = history->search().list({.limit = 2});
  add("new", 2h, 3h);
  EXPECT_THAT(ids({.cursor = first.next}), ElementsAre("a"));
  EXPECT_EQ(history->search().list({.limit = 4}).next, std::nullopt);
}

TEST_F(Stored, TellsJobsOfOneIdApartByTime) {
  const Job old = add("7", 500ms, 1h);
  const Job recent = add("7", 5h, 6h);
  EXPECT_EQ(history->search().find({"7"})->key, recent.key);
  EXPECT_EQ(history->search().find({"7", kMorning})->key, old.key);
  EXPECT_FALSE(history->search().find({"7", kMorning + 3h}));
  EXPECT_FALSE(history->search().find({"7", std::nullopt, "elsewhere"}));
}

TEST_F(Stored, GivesARestartedDaemonWhatWasCommitted) {
  Job job = add("e1", 0h, std::nullopt);
  job.gpus = {{.uuid = "GPU-1", .holds = {{.from = kMorning + 1us}}, .energy_joules = 12.5}};
  job.totals = sample_at(kMorning, 1s, 1.0 / 3).cells;
  history->jobs().stage({job, {sample_at(kMorning + 1s, 1s, 2)}, "state"});
  history->commit();
  history->jobs().stage({job, {sample_at(kMorning + 2s, 1s, 3)}});
  EXPECT_EQ(history->jobs().series(job)->size(), 3);
  reopen();
  const JobUpdate resumed = history->jobs().resume().at(0);
  EXPECT_EQ(resumed.resume_state, "state");
  EXPECT_EQ(resumed.job.totals, job.totals);
  EXPECT_EQ(resumed.job.gpus.at(0).holds.at(0).from, kMorning + 1us);
  EXPECT_EQ(history->jobs().series(job)->size(), 2);
}

TEST_F(Stored, KeepsALongJobBoundedWithItsMeanExtremesAndGaps) {
  std::vector<std::int64_t> sizes;
  for (const int days : {3, 30}) {
    Job job = add(std::to_string(days), 0h, std::nullopt, "ada", 0);
    std::mt19937 random{7};
    Series batch;
    std::int64_t most_bytes = 0;
    for (int minute = 0; minute < days * 1440; minute += days / 3) {
      if (minute >= 1000 && minute < 1200) continue;
      batch.push_back(sample_at(kMorning + minute * 1min, days / 3 * 1min,
                                minute == 2000 ? 64 : static_cast<double>(random() % 8)));
      job.totals.merge(batch.back().cells);
      if (batch.size() < 200) continue;
      history->jobs().stage({job, std::exchange(batch, {})});
      history->commit();
      most_bytes = std::max(most_bytes, series_bytes(job));
    }
    job.end = kMorning + days * 24h;
    history->jobs().stage({job, batch});
    history->commit();

    const Series rows = *history->jobs().series(job);
    Cells merged;
    for (const Row& row : rows) merged.merge(row.cells);
    EXPECT_LE(rows.size(), kMostRows);
    EXPECT_LT(most_bytes, 3 * series_bytes(job));
    EXPECT_EQ(merged.max(kHost, Channel::kCpuCores), 64);
    EXPECT_EQ(merged.find(kHost, Channel::kCpuCores)->min, 0);
    EXPECT_NEAR(*merged.mean(kHost, Channel::kCpuCores), *job.totals.mean(kHost, Channel::kCpuCores), 1e-4);
    EXPECT_TRUE(std::ranges::none_of(
        rows, [](const Row& row) { return row.start < kMorning + 1100min && row.end > kMorning + 1100min; }));
    sizes.push_back(series_bytes(job));
  }
  EXPECT_NEAR(static_cast<double>(sizes[1]) / static_cast<double>(sizes[0]), 1, 0.2);
}

TEST_F(Stored, DropsSeriesBeforeSummariesAndNeverARunningJob) {
  const Job running = add("running", 0h, std::nullopt);
  add("ancient", 0h, 1h, "ben");
  const Job old = add("old", 20h, 21h);
  const Job recent = add("recent", 29h, 30h);
  history->pruner().prune({.series = 5h, .jobs = 20h}, kMorning + 30h);
  EXPECT_THAT(ids(), ElementsAre("recent", "old", "running"));
  EXPECT_FALSE(history->jobs().series(old));
  EXPECT_TRUE(history->jobs().series(recent));
  EXPECT_TRUE(history->jobs().series(running));
  EXPECT_EQ(history->search().owners().size(), 1);
}

TEST_F(Stored, ShrinksToItsSizeCapOldestSeriesFirstAndNeverReusesAKey) {
  std::vector<Job> jobs;
  jobs.reserve(40);
  for (int number = 0; number < 40; ++number)
    jobs.push_back(add(std::to_string(number), number * 1h, number * 1h + 1h, "ada", 1000));
  history->pruner().prune({.max_size = 400_KiB}, kMorning);
  EXPECT_EQ(ids().size(), 40);
  EXPECT_FALSE(history->jobs().series(jobs.front()));
  EXPECT_TRUE(history->jobs().series(jobs.back()));
  history.reset();
  EXPECT_LE(std::filesystem::file_size(path), (400_KiB).count);
  reopen();
  history->pruner().prune({.max_size = 1_KiB}, kMorning);
  EXPECT_THAT(ids(), IsEmpty());
  EXPECT_EQ(history->jobs().highest_key(), JobKey{40});
}

TEST_F(Stored, TakesFromWhoeverFloodsIt) {
  const Job modest = add("e0", 0h, 1h, "ada", 1000);
  history->incidents().record({.time = kMorning, .uid = Uid{7}, .text = "ada's"});
  for (int number = 1; number < 600; ++number) {
    add(fmt::format("e{}", number), 2h, 3h, "ben", 20);
    history->incidents().record({.time = kMorning + 2h, .uid = Uid{8}});
    while (number % 100 == 99 && history->pruner().prune({.max_size = 400_KiB}, kMorning)) continue;
  }
  EXPECT_LT(ids().size(), 600);
  EXPECT_EQ(history->jobs().series(modest).value().size(), 1000);
  EXPECT_EQ(history->incidents().newest(Uid{7}, 10).size(), 1);
}

TEST_F(Stored, TakesNothingFromOthersForAFloodOfRunningJobs) {
  const Job modest = add("e0", 0h, 1h, "ada", 100);
  for (int number = 1; number < 250; ++number)
    history->jobs().stage({{.key = JobKey{++last_key},
                            .id = fmt::format("e{}", number),
                            .command = std::string(4096, 'x'),
                            .user = "ben"}});
  history->commit();
  history->pruner().prune({.max_size = 400_KiB}, kMorning);
  EXPECT_TRUE(history->jobs().series(modest));
  EXPECT_TRUE(history->search().find({"e0"}));
}

TEST_F(Stored, FollowsAClockThatLeapsAheadOnlySlowly) {
  const Instant boot{};
  constexpr Duration kDecade = 24h * 3650;
  EXPECT_EQ(history->pruner().trusted_time(kMorning, boot), kMorning);
  EXPECT_EQ(history->pruner().trusted_time(kMorning + 1h, boot + 1h), kMorning + 1h);
  EXPECT_EQ(history->pruner().trusted_time(kMorning + kDecade, boot + 2h), kMorning + 3h);
  EXPECT_EQ(history->pruner().trusted_time(kMorning - kDecade, boot + 3h), kMorning - kDecade);
  history->commit();
  for (int restart = 0; restart < 2; ++restart) {
    reopen();
    EXPECT_EQ(history->pruner().trusted_time(kMorning + kDecade, boot), kMorning + 3h + 24h * 7);
    history->commit();
  }
}

TEST_F(Stored, SalvagesAllButTheRowsOfADamagedPageAndLeavesTheFileAsItIs) {
  constexpr int kJobs = 100;
  for (int number = 0; number < kJobs; ++number) add(fmt::format("job-{}-", number), number * 1h, number * 1h + 1h);
  history.reset();
  std::string bytes = read_file(path, 1U << 24U).value();
  constexpr std::size_t kPage = 4096;
  bytes.replace(bytes.find("labjob-50-environment") / kPage * kPage, kPage, kPage, 'x');
  ASSERT_TRUE(replace_file(path, bytes));
  reopen();
  try {
    ids();
    FAIL() << "the damage went unnoticed";
  } catch (const Damage& damage) {
    history->recover(damage);
  }
  EXPECT_THAT(ids().size(), testing::AllOf(testing::Gt(kJobs - 30), testing::Lt(kJobs)));
  EXPECT_EQ(history->jobs().series(history->search().find({"job-99-"}).value()).value().size(), 1);
  EXPECT_TRUE(read_file(path + ".damaged-1", 1U << 24U) == bytes);
}

TEST_F(Stored, KeepsWhatItCouldNotWriteForTheNextTry) {
  Job job = add("e1", 0h, std::nullopt);
  job.end = kMorning + 2s;
  history->jobs().stage({job, {sample_at(kMorning + 1s, 1s, 2)}});
  Database{path}.run("CREATE TRIGGER refuse BEFORE DELETE ON running BEGIN SELECT raise(ABORT, 'no room'); END");
  EXPECT_THROW(history->commit(), Failure);
  EXPECT_EQ(history->search().find({"e1"})->end, job.end);
  Database{path}.run("DROP TRIGGER refuse");
  history->commit();
  reopen();
  EXPECT_EQ(history->jobs().series(job)->size(), 2);
}

TEST_F(Stored, KeepsIncidentsAsLongAsJobsButNoFloodOfThem) {
  const auto texts = [&](std::optional<Uid> user, int limit = 1000) {
    std::vector<std::string> found;
    for (const Incident& incident : history->incidents().newest(user, limit)) found.push_back(incident.text);
    return found;
  };
  for (const int hour : {1, 2, 3})
    history->incidents().record(
        {.time = kMorning + hour * 1h, .uid = Uid{hour == 2 ? 7U : 8U}, .text = std::to_string(hour)});
  reopen();
  EXPECT_THAT(texts(Uid{8}), ElementsAre("1", "3"));
  EXPECT_THAT(texts(std::nullopt, 2), ElementsAre("2", "3"));
  history->pruner().prune({.jobs = 90min}, kMorning + 3h);
  EXPECT_THAT(texts(std::nullopt), ElementsAre("2", "3"));
  for (int count = 0; count < 300; ++count) history->incidents().record({.time = kMorning + 3h});
  history->pruner().prune({.max_size = 1_MiB}, kMorning + 3h);
  EXPECT_EQ(texts(std::nullopt).size(), 256);
}

TEST_F(Stored, RefusesANewerFormatAndLeavesItUntouched) {
  history.reset();
  Database{path}.run_script("PRAGMA user_version = 99");
  const auto before = read_file(path);
  EXPECT_THAT([&] { reopen(); }, ThrowsMessage<Failure>(HasSubstr("from a newer version")));
  EXPECT_EQ(read_file(path), before);
}

TEST(SeriesCodec, KeepsSizesExactlyAndRefusesBytesCutShort) {
  Row row = sample_at(kMorning, 1s, 2.5);
  row.set(Source{3}, Channel::kGpuMemoryLimit, 85520809985);
  const std::string bytes = encode_rows({&row, 1});
  Series decoded;
  decode_rows(bytes, decoded);
  EXPECT_THAT(decoded, ElementsAre(row));
  for (std::size_t length = 1; length < bytes.size(); ++length)
    EXPECT_THROW(decode_rows(bytes.substr(0, length), decoded), Failure);
}

}  // namespace
}  // namespace gpuyard
