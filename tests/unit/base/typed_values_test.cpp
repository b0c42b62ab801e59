#include <gmock/gmock.h>

#include <cstdlib>

#include "base/time.h"
#include "base/units.h"

namespace gpuyard {
namespace {

using testing::HasSubstr;

constexpr WallTime kNine{1772442000s};

TEST(Sizes, ReadAsPeopleTypeThem) {
  for (const char* text : {"4g", "4G", "4 GB", " 4gb ", "4000m", "4000000000", "4000000000b"}) {
    EXPECT_EQ(parse_size(text)->count, 4'000'000'000U) << text;
  }
  for (const char* text : {"4gi", "4GiB", "4 gib", "4096Mi"}) EXPECT_EQ(*parse_size(text), 4_GiB) << text;
  EXPECT_EQ(parse_size("1.5g")->count, 1'500'000'000U);
}

TEST(Sizes, ThatCannotBeReadAreRefusedWithAnExample) {
  for (const char* text : {"", "0", "-4g", "g", "4x", "4,5g", "1e9", "1.2.3g", "nan", "99999999999p", "4gig"}) {
    ASSERT_FALSE(parse_size(text)) << text;
    EXPECT_THAT(parse_size(text).error().message, HasSubstr("such as 4GiB"));
  }
}

TEST(Sizes, AreShownWithoutRoundingAPartAway) {
  EXPECT_EQ(share_text(9_GiB, 81510_MiB), "9.0 of 79.6 GiB");
  EXPECT_EQ(share_text(12_MiB, 16_GiB), "12.0 MiB of 16.0 GiB");
  EXPECT_EQ(metric_text(2.1e8, "B/s"), "210 MB/s");
  EXPECT_EQ(metric_text(999.7e6, "B/s"), "1.0 GB/s");
}

TEST(Durations, NeedAUnit) {
  EXPECT_EQ(*parse_duration("200ms"), 200ms);
  EXPECT_EQ(*parse_duration("1h30m"), 90min);
  EXPECT_EQ(*parse_duration(" 1.5 Days "), 36h);
  for (const char* text : {"", "5", "0s", "-1s", "soon", "1y", "99999999999d"})
    EXPECT_FALSE(parse_duration(text)) << text;
}

TEST(Durations, AreReadAsSlurmWritesThem) {
  EXPECT_EQ(*parse_duration("01:30:00"), 90min);
  EXPECT_EQ(*parse_duration("48:00:05"), 48h + 5s);
  EXPECT_EQ(*parse_duration("90:30"), 90min + 30s);
  EXPECT_EQ(*parse_duration("1-12"), 36h);
  EXPECT_EQ(*parse_duration("1-12:30"), 36h + 30min);
  EXPECT_EQ(*parse_duration(" 2-00:00:01 "), 48h + 1s);
  for (const char* text : {"0:00", "1:60", "1:", ":30", "1::00", "1:2:3:4", "1-", "-1", "1-24", "1-2-3", "1:00-2",
                           "1-1:1:1:1", "1:30h", "2026-03-02", "99999-00"})
    EXPECT_FALSE(parse_duration(text)) << text;
}

TEST(Durations, AreShownInTwoUnitsAtMost) {
  EXPECT_EQ(duration_text(200ms), "0.2 s");
  EXPECT_EQ(duration_text(4ms), "0.004 s");
  EXPECT_EQ(duration_text(59700ms), "1m 00s");
  EXPECT_EQ(duration_text(2h + 4min + 10s), "2h 04m");
  EXPECT_EQ(duration_text(73h), "3d 01h");
}

TEST(Times, ReadInEveryDocumentedForm) {
  ::setenv("TZ", "CET-1", 1);
  ::tzset();
  for (const char* text : {"2026-03-02T09:00:00Z", "2026-03-02t09:00:00z", "2026-03-02T11:00:00+02:00",
                           "2026-03-02 10:00", "1772442000", "2h", "2 hours ago"}) {
    EXPECT_EQ(*parse_time(text, kNine + 2h), kNine) << text;
  }
  EXPECT_EQ(*parse_time("2026-03-02T09:00:00.25Z", kNine), kNine + 250ms);
  EXPECT_EQ(*parse_time("2026-03-02", kNine), kNine - 10h);
  EXPECT_EQ(*parse_time("Yesterday", kNine), kNine - 34h);
  EXPECT_EQ(rfc3339_milliseconds(kNine + 250ms), "2026-03-02T09:00:00.250Z");
}

TEST(Times, ToComeReadAsPeopleWriteThem) {
  ::setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  ::tzset();
  // It is Monday, 10:00 by the local clock.
  for (const char* text :
       {"2h", "+2h", "in 2 hours", "12:00", "Today 12:00", "2026-03-02 12:00", "2026-03-02T11:00:00Z", "1772449200"})
    EXPECT_EQ(*parse_future_time(text, kNine), kNine + 2h) << text;
  for (const char* text : {"9:00", "tomorrow 09:00", "tue 09:00:00"})
    EXPECT_EQ(*parse_future_time(text, kNine), kNine + 23h) << text;
  EXPECT_EQ(*parse_future_time("10:00", kNine + 20s), kNine);
  EXPECT_EQ(*parse_future_time("monday", kNine), kNine + 7 * 24h - 10h);
  // Summer time begins in the night after the 28th.
  EXPECT_EQ(*parse_future_time("tomorrow 10:00", kNine + 26 * 24h), kNine + 27 * 24h - 1h);
  for (const char* text : {"", "soon", "9", "25:00", "tomorrow noon", "+"})
    EXPECT_FALSE(parse_future_time(text, kNine)) << text;
}

TEST(Times, ThatAreImpossibleOrAmbiguousAreRefused) {
  for (const char* text :
       {"", "2026-02-30", "01/02/2026", "2026", "20260302", "2026-03-02T09:00:00Zz", "nan", "1e30"}) {
    EXPECT_FALSE(parse_time(text, kNine)) << text;
  }
}

}  // namespace
}  // namespace gpuyard
