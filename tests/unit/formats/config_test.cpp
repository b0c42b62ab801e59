#include "formats/config.h"

#include <gmock/gmock.h>

namespace gpuyard {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

TEST(ConfigFile, ReadsTheSameHoweverItWasSaved) {
  for (const char* text :
       {"[web]\nurl = \"https://a.org/gpus\"\n[gpus]\nexclude = [0, \"GPU-1f\"]\n[history]\nmax_size = \"1GiB\"\n",
        "\xEF\xBB\xBF\r\n[Web]\r\n\r\nURL = 'https://a.org/gpus/' # proxy\r\n[GPUS]\r\nexclude = \"0, GPU-1f\"\r\n"
        "[sampling]\r\n[history]\r\nmax-size = 1073741824"}) {
    const Config config = parse_config(text).or_throw();
    EXPECT_EQ(config.url, "https://a.org/gpus");
    EXPECT_THAT(config.excluded_gpus, ElementsAre("0", "GPU-1f"));
    EXPECT_EQ(config.retention.max_size, 1_GiB);
  }
}

TEST(ConfigFile, KeepsAndNamesOnlyWhatAReloadCannotChange) {
  const Config before = parse_config("[web]\nlisten = ':1'\nuser = 'www'\n").or_throw();
  Config next =
      parse_config("[sampling]\ninterval = '2s'\n[web]\nlisten = ':2'\nuser = 'www'\nprivate = true\n").or_throw();
  EXPECT_THAT(keep_what_needs_a_restart(next, before), ElementsAre("[sampling] interval", "[web] listen"));
  EXPECT_EQ(next.interval, 1s);
  EXPECT_EQ(next.listen, before.listen);
  EXPECT_TRUE(next.privacy.enabled);
}

TEST(ConfigFile, NamesTheLineAndTheNearestRightKey) {
  EXPECT_EQ(parse_config("[web]\n\nlisen = \":1\"\n").error().message,
            "line 3: unknown key '[web] lisen'; did you mean '[web] listen'?");
  EXPECT_THAT(parse_config("interval = \"1s\"").error().message, HasSubstr("'[sampling] interval'"));
  EXPECT_THAT(parse_config("[histroy]\n").error().message, AllOf(StartsWith("line 1"), HasSubstr("[history]")));
}

TEST(ConfigFile, NamesTheLineOfAValueThatCannotBeUsed) {
  for (const char* line : {"sampling.interval = 1",
                           "sampling.interval = \"1ms\"",
                           "sampling.interval = 1s",
                           "web.url = \"gpus.org\"",
                           "web.listen = \"host\"",
                           "web.listen = \"h:99999\"",
                           "web.user = [\"a\"]",
                           "gpus.exclude = [\"first\"]",
                           "idle_jobs.action = 'stop'",
                           "rates.gpu_hour = '2 EUR'",
                           "rates.gpus.A100 = -1",
                           "rates.gpus = 1",
                           "rates.pue = 0.5",
                           "mail.smtp = 'localhost'",
                           "mail.domain = '@a.org'",
                           "history.max_size = 2",
                           "history.keep_jobs = true",
                           "history.keep_jobs = '6m'",
                           "web.job_link = 'http://g/{jobid}'",
                           "enforce.idle = 'kill'",
                           "enforce.grace = 30",
                           "enforce.notify = '/bin/mail root'",
                           "enforce.notify = ['mail']",
                           "[[web]]",
                           "[",
                           "a = [[[[[[[[[[[[[[[[1"}) {
    const auto config = parse_config(std::string{"# ours\n"} + line);
    ASSERT_FALSE(config) << line;
    EXPECT_THAT(config.error().message, StartsWith("line 2: ")) << line;
  }
}

TEST(Addresses, AreLoopbackOnlyIfNobodyElseCanOwnTheName) {
  for (const char* text : {"127.0.0.1:80", "LOCALHOST", "[::1]:9847", "127.8.9.1"})
    EXPECT_TRUE(parse_address(text)->is_loopback()) << text;
  for (const char* text : {"127.0.0.1.example.org", "localhost.example.org", "10.0.0.1", ""})
    EXPECT_FALSE(parse_address(text)->is_loopback()) << text;
  EXPECT_EQ(parse_listen_address(":9847")->text(), "0.0.0.0:9847");
  EXPECT_EQ(percent_decode(percent_encode("a b/%ü") + "%zz%"), "a b/%ü%zz%");
}

TEST(Config, ReadsQuotasOfUsersAndGroupsByTheirExactNames) {
  const Limits limits = parse_config(R"(
[limits]
max_gpus = 2
over_subscribe = true
[limits.users.Ada.l-ove]
max-gpu-memory = "40 GiB"
max_gpus = "Unlimited"
[limits.groups.vision]
max_time = "2d"
[limits.groups.empty]
)")
                            .or_throw()
                            .limits;
  EXPECT_EQ(limits.everyone.max_gpus, 2);
  EXPECT_TRUE(limits.over_subscribe);
  EXPECT_EQ(limits.users.at("Ada.l-ove").max_gpu_memory, 40_GiB);
  EXPECT_EQ(limits.users.at("Ada.l-ove").max_gpus, kUnlimited.max_gpus);
  EXPECT_EQ(limits.groups.at("vision").max_time, 48h);
  EXPECT_THAT(parse_config("[limits.users.ada]\nmax_gpu = 1").error().message, testing::HasSubstr("max_gpus"));
  EXPECT_THAT(parse_config("[limits.users]\nada = 1").error().message,
              testing::HasSubstr("line 2: [limits.users.NAME] takes"));
  EXPECT_THAT(parse_config("[limits]\nmax_gpu_memory = 40").error().message, testing::HasSubstr("with its unit"));
  EXPECT_EQ(parse_config("[limits]\nreservation_horizon = '3d'")->limits.reservation_horizon, 72h);
  EXPECT_EQ(parse_config("[limits]\nreservation_horizon = 'off'")->limits.reservation_horizon, std::nullopt);
  EXPECT_EQ(parse_config("[limits]\nreservation_grace = '5m'")->limits.reservation_grace, 5min);
}

}  // namespace
}  // namespace gpuyard
