#include "formats/host_list.h"

#include <gmock/gmock.h>

namespace gpuyard {
namespace {

TEST(HostList, ReadsAFileAsPeopleWriteIt) {
  const auto hosts = parse_hosts(
      "# lab\r\n\r\n  gpu1\tslots = 4 # big\r\nada@gpu2:2222\rGPU1\n::1\n[fe80::1%eth0]:2200, gpu3,\n"
      "ssh://ada@corp.example@gpu4\ngpu5 port=2 user=ben");
  EXPECT_THAT(*hosts, testing::ElementsAre(PoolHost{"gpu1"}, PoolHost{"gpu2", "ada", 2222}, PoolHost{"::1"},
                                           PoolHost{"fe80::1%eth0", {}, 2200}, PoolHost{"gpu3"},
                                           PoolHost{"gpu4", "ada@corp.example"}, PoolHost{"gpu5", "ben", 2}));
}

TEST(HostList, NamesTheLineThatItWillNotGuessAt) {
  for (const std::string line : {"-oProxyCommand=x", "ada@-v", "[-v]", "-v@gpu", "gpu$(id)", "gpu[1-4]", "gpu:8",
                                 "gpu:70000", "gpu:", "gpu big one", "@gpu"}) {
    const auto hosts = parse_hosts("gpu0\n\n" + line);
    ASSERT_FALSE(hosts) << line;
    EXPECT_THAT(hosts.error().message, testing::StartsWith("line 3: "));
  }
}

}  // namespace
}  // namespace gpuyard
