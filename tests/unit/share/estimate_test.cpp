#include "share/estimate.h"

#include <gmock/gmock.h>

#include "gpu_examples.h"

namespace gpuyard {
namespace {

using testing::ElementsAre;

class Estimate : public testing::Test {
 protected:
  static constexpr Uid kHolder{1009};

  void add_free_gpu() {
    gpus.push_back(
        {.index = static_cast<int>(gpus.size()), .uuid = std::to_string(gpus.size()), .memory_limit = 16_GiB});
  }

  void add_held_gpu(std::optional<Duration> left, Uid user = kHolder, std::optional<Bytes> fraction = std::nullopt) {
    add_free_gpu();
    gpus.back().bookings.push_back({.job_name = "held",
                                    .since = kMorning - 1h,
                                    .uid = user,
                                    .fraction = fraction,
                                    .until = left ? std::optional{kMorning + *left} : std::nullopt,
                                    .is_run = true});
  }

  WaitingRow& wait(Uid user, std::size_t count, std::optional<Duration> time, const std::string& name = "") {
    return rows.emplace_back(WaitingRow{.uid = user, .name = name, .demand = {{}, count}, .time = time});
  }

  /// In minutes from now, with `~` where earlier runs came into it.
  std::vector<std::string> starts() {
    const auto usual = [&](Uid /*user*/, const std::string& name) {
      return durations.contains(name) ? std::optional{durations[name]} : std::nullopt;
    };
    std::vector<std::string> texts;
    for (const auto& one : estimate_starts(gpus, rows, {kMorning, reservations}, usual)) {
      texts.push_back(one ? fmt::format("{}{}", one->basis == EstimateBasis::kEarlierRuns ? "~" : "",
                                        (one->start - kMorning) / 1min)
                          : "?");
    }
    return texts;
  }

  std::vector<GpuStatus> gpus;
  std::vector<WaitingRow> rows;
  std::vector<Reservation> reservations;
  std::map<std::string, Duration> durations;
};

TEST_F(Estimate, FollowsTimeLimitsUntilAJobHasNone) {
  add_held_gpu(30min);
  wait(kAda, 1, 1h);
  wait(kAda, 1, std::nullopt);
  wait(kAda, 1, 1h);
  EXPECT_THAT(starts(), ElementsAre("30", "90", "?"));
}

TEST_F(Estimate, PrefersEarlierRunsUnlessTheJobHasOutlastedThem) {
  add_held_gpu(5h);
  wait(kAda, 1, std::nullopt, "train");
  wait(kAda, 1, std::nullopt);
  durations = {{"held", 70min}, {"train", 20min}};
  EXPECT_THAT(starts(), ElementsAre("~10", "~30"));
  durations["held"] = 50min;
  EXPECT_THAT(starts(), ElementsAre("300", "~320"));
}

TEST_F(Estimate, DoesNotCountOnAJobThatIsLongPastItsLimit) {
  add_held_gpu(-10min);
  wait(kAda, 1, 1h);
  EXPECT_THAT(starts(), ElementsAre("?"));
}

TEST_F(Estimate, LetsOnlyAShortJobPassALargeOne) {
  add_held_gpu(2h);
  add_held_gpu(30min);
  wait(kAda, 2, 1h);
  wait(kBen, 1, 3h);
  wait(kBen, 1, 1h);
  EXPECT_THAT(starts(), ElementsAre("120", "180", "30"));
}

TEST_F(Estimate, KnowsFractionsQuotasAndReservations) {
  add_held_gpu(2h, kHolder, 12_GiB);
  wait(kAda, 1, 1h).demand.fraction = 4_GiB;
  wait(kAda, 1, 1h).demand.fraction = 4_GiB;
  EXPECT_THAT(starts(), ElementsAre("0", "60"));

  rows.clear();
  add_held_gpu(3h, kAda);
  wait(kAda, 1, 1h).quota.max_gpus = 1;
  EXPECT_THAT(starts(), ElementsAre("180"));
  reservations.push_back({.uid = kBen, .uuids = {"0", "1"}, .from = kMorning + 200min, .until = kMorning + 5h});
  EXPECT_THAT(starts(), ElementsAre("300"));
}

TEST_F(Estimate, ARowThatCannotBeToldDelaysNobody) {
  add_held_gpu(1h);
  wait(kAda, 1, 1h).cannot_tell = true;
  wait(kAda, 1, 1h);
  EXPECT_THAT(starts(), ElementsAre("?", "60"));
}

TEST_F(Estimate, SeesPastALargeArrayWhichDelaysOnlyItsOwner) {
  for (int gpu = 0; gpu < 8; ++gpu) add_held_gpu(10min);
  wait(kAda, 1, 10min).count = 25000;
  wait(kAda, 1, 10min);
  wait(kBen, 1, 10min);
  // 25,001 jobs come before Ada's second row, which makes 3,125 full waves of eight.
  EXPECT_THAT(starts(), ElementsAre("10", "31260", "10"));
}

}  // namespace
}  // namespace gpuyard
