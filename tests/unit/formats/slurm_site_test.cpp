#include <gmock/gmock.h>

#include "formats/config.h"
#include "formats/gres_order.h"
#include "temporary_folder.h"

namespace gpuyard {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

SlurmSite site_of(std::string_view slurm, std::string_view gres = "") {
  return {"slurm.conf", SlurmConfig::parse(slurm), SlurmConfig::parse(gres)};
}

/// A GPU's UUID is its minor, and a MIG instance's its card's and its GPU instance.
class GresOrder : public testing::Test {
 protected:
  void install(std::initializer_list<int> minors_by_bus) {
    for (const int minor : minors_by_bus) {
      const int index = gpus.empty() ? 0 : gpus.back().index + 1;
      gpus.push_back({std::to_string(minor), "NVIDIA A100-SXM4-40GB", index, minor});
    }
  }

  void partition_last(std::initializer_list<int> instances) {
    gpus.back().partitioned = true;
    const GpuIdentity card = gpus.back();
    int slot = 0;
    for (const int instance : instances) {
      gpus.push_back({.uuid = fmt::format("{}/{}", card.uuid, instance),
                      .name = card.name + " MIG 3g.20gb",
                      .index = card.index,
                      .mig = MigInstance{card.uuid, slot++, instance}});
    }
  }

  std::vector<std::string> order(const std::string& gres_of_node, std::string_view gres_conf) {
    SlurmSite site = site_of("NodeName=DEFAULT Gres=" + gres_of_node + "\nNodeName=g[08-10] CPUs=4", gres_conf);
    site.version = version;
    const GpuNumbering numbering = number_gpus(site, node, gpus);
    doubts = numbering.doubts;
    std::vector<std::string> uuids;
    uuids.reserve(numbering.gpus.size());
    for (const auto& entry : numbering.gpus) uuids.push_back(entry.uuid);
    return uuids;
  }

  std::vector<GpuIdentity> gpus;
  std::optional<SlurmVersion> version;
  std::string node = "g09";
  std::vector<std::string> doubts;
};

constexpr std::string_view kInterleaved =
    "Name=gpu Type=a File=/dev/nvidia0\nName=gpu Type=b File=/dev/nvidia1\n"
    "Name=gpu Type=a File=/dev/nvidia2\nName=gpu Type=B File=/dev/nvidia3\n";

TEST_F(GresOrder, GoesTypeByTypeInTheOrderOfSlurmConf) {
  install({3, 2, 1, 0});
  EXPECT_THAT(order("gpu:a:2,gpu:b:2", kInterleaved), ElementsAre("0", "2", "1", "3"));
  EXPECT_THAT(order("gpu:b:1(S:0,1),shard:8,gpu:a,gpu:b:1", kInterleaved), ElementsAre("1", "3", "0"));
  EXPECT_THAT(order("gpu:3", kInterleaved), ElementsAre("0", "1", "2"));
  EXPECT_THAT(order("mps:100", kInterleaved), IsEmpty());
  EXPECT_THAT(doubts, IsEmpty());
}

TEST_F(GresOrder, TakesOnlyThisNodesLines) {
  install({0, 4, 6});
  EXPECT_THAT(order("gpu:3",
                    "AutoDetect=nvml\nNodeName=g11 Name=gpu File=/dev/nvidia0\n"
                    "NodeName=g[08-10],x AutoDetect=off Name=gpu \\\n File=/dev/nvidia[6,4,7]\n"),
              ElementsAre("6", "4", ""));
}

TEST_F(GresOrder, CountsOnlyTheConfiguredOfTheDetected) {
  install({0, 1, 2, 3});
  EXPECT_THAT(order("gpu:a:3",
                    "AutoDetect=nvml\nName=gpu Type=a Count=3 File=/dev/nvidia[0,2-3]\n"
                    "Name=gpu Type=b Count=1 File=/dev/nvidia1\n"),
              ElementsAre("0", "2", "3"));
}

TEST_F(GresOrder, PicksByFileAndSortsByBusUnderNvmlButByFileUnderNvidia) {
  install({10, 2, 0, 1});
  gpus[2].name = "Tesla T4";
  EXPECT_THAT(order("gpu:3", "AutoDetect=nvml"), ElementsAre("2", "0", "1"));
  EXPECT_THAT(order("gpu:a100:3", "AutoDetect=NVML"), ElementsAre("10", "2", "1"));
  EXPECT_THAT(order("gpu:4", "AutoDetect=full"), ElementsAre("10", "2", "0", "1"));
  EXPECT_THAT(order("gpu:4", "AutoDetect=nvidia"), ElementsAre("0", "1", "2", "10"));
  EXPECT_THAT(doubts, IsEmpty());
}

TEST_F(GresOrder, PlacesMigInstancesBySlurmsVersion) {
  install({0});
  partition_last({2, 1});
  install({1, 2});
  const auto numbered = [&] { return order("gpu:a100:2,gpu:a100_3g.20gb:2", "AutoDetect=nvml"); };
  EXPECT_THAT(numbered(), ElementsAre("1", "2", "0/1", "0/2"));
  EXPECT_THAT(doubts, ElementsAre(testing::HasSubstr("version")));
  version = parse_slurm_version("slurm 23.02.7\n");
  EXPECT_THAT(numbered(), ElementsAre("1", "2", "0/1", "0/2"));
  version = parse_slurm_version("slurm-wlm 23.02.6-1\n");
  EXPECT_THAT(numbered(), ElementsAre("0/2", "0/1", "1", "2"));
  EXPECT_THAT(doubts, IsEmpty());
}

TEST_F(GresOrder, FindsAMigInstanceByEitherCapability) {
  install({1});
  partition_last({1, 2});
  EXPECT_THAT(order("gpu:2", "Name=gpu File=/dev/nvidia-caps/nvidia-cap[156,148]"), ElementsAre("1/2", "1/1"));
  EXPECT_THAT(order("gpu:1", "Name=gpu MultipleFiles=/dev/nvidia1,/dev/nvidia-caps/nvidia-cap[156-157]"),
              ElementsAre("1/2"));
  EXPECT_THAT(doubts, IsEmpty());
  EXPECT_THAT(order("gpu:2", "Name=gpu File=/dev/nvidia-cap[1-2]"), ElementsAre("1/1", "1/2"));
  EXPECT_EQ(doubts.size(), 1);
}

TEST_F(GresOrder, HasDoubtsWhereTheFilesDoNotTell) {
  install({1, 0});
  EXPECT_THAT(order("gpu:2", ""), ElementsAre("1", "0"));
  EXPECT_EQ(doubts.size(), 1);
  node = "dynamic";
  EXPECT_THAT(order("gpu:2", "AutoDetect=nvml"), ElementsAre("1", "0"));
  EXPECT_EQ(doubts.size(), 1);
}

TEST(SlurmSite, FallsBackOnLocalhostAsSlurmdDoes) {
  EXPECT_EQ(site_of("NodeName=localhost").node_name("desk"), "localhost");
  EXPECT_EQ(site_of("NodeName=localhost\nNodeName=g1 NodeHostname=desk").node_name("desk"), "g1");
  EXPECT_EQ(site_of("NodeName=g[1-2]").node_name("desk", "g2"), "g2");
}

TEST(SlurmSite, KnowsWhenSlurmsCpusAreCores) {
  const auto threads = [](const std::string& cpus) {
    return site_of("NodeName=DEFAULT Sockets=2 CoresPerSocket=8 ThreadsPerCore=2\nNodeName=g1 " + cpus)
        .cpu_layout("g1")
        .threads_per_cpu;
  };
  EXPECT_EQ(threads("CPUs=16"), 2);
  EXPECT_EQ(threads("CPUs=32"), 1);
  EXPECT_EQ(threads("CPUs=16 ThreadsPerCore=1"), 1);
  EXPECT_EQ(threads(""), 1);
}

TEST(SlurmSite, ReadsPrivateDataAsSlurmDoes) {
  for (const char* text : {"PrivateData=jobs", "privatedata = usage,JOB", "MpiDefault=none PrivateData=all"})
    EXPECT_TRUE(site_of(text).hides_jobs()) << text;
  for (const char* text : {"", "#PrivateData=jobs", "PrivateData=usage,users"})
    EXPECT_FALSE(site_of(text).hides_jobs()) << text;
}

TEST(SlurmSite, FollowsIncludesByClusterNameAndFromTheirOwnFolder) {
  const TemporaryFolder folder;
  folder.write("slurm.conf", "ClusterName=Alpha\ninclude more/%c.conf\nInclude gone.conf\n");
  folder.write("more/alpha.conf", "Include private.conf\n");
  folder.write("more/private.conf", "PrivateData=jobs\n");
  const SlurmSite site = SlurmSite::read(folder.path() + "/slurm.conf").value();
  EXPECT_TRUE(site.hides_jobs());
  EXPECT_THAT(site.slurm.unread(), ElementsAre(folder.path() + "/gone.conf"));
}

TEST(SlurmSite, LeavesPrivacyToAnAdminWhoHasChosen) {
  for (const auto& [text, is_private] : {std::pair{"", true}, {"[web]\nprivate = false", false}}) {
    Config config = parse_config(text).or_throw();
    hide_jobs_as_slurm_does(config, "slurm.conf");
    EXPECT_EQ(config.privacy.enabled, is_private);
  }
}

}  // namespace
}  // namespace gpuyard
