#include "probe/containers.h"

#include <gtest/gtest.h>

namespace gpuyard {
namespace {

const std::string kSomeContainer(64, 'a');

TEST(Containers, AreKnownByEachEnginesCgroup) {
  for (const std::string& path :
       {"0::/system.slice/docker-" + kSomeContainer + ".scope", "4:memory:/docker/" + kSomeContainer,
        "0::/machine.slice/libpod-" + kSomeContainer + ".scope",
        "0::/system.slice/containerd.service/x.slice:cri-containerd:" + kSomeContainer}) {
    EXPECT_EQ(container_in("9:cpu:/\n" + path + "/docker/" + std::string(64, 'b') + "\n", ""), path);
    EXPECT_EQ(container_id(path), kSomeContainer);
  }
}

TEST(Containers, ExcludePodmansMonitorAndTheOneThatWeAreIn) {
  EXPECT_EQ(container_in("0::/machine.slice/libpod-conmon-" + kSomeContainer + ".scope\n", ""), "");
  EXPECT_EQ(container_in("0::/user.slice/user-1000.slice/session-3.scope\n", ""), "");
  const std::string own = "0::/docker/" + kSomeContainer + "\n";
  EXPECT_EQ(container_in(own, own), "");
}

TEST(Containers, AreNotACgroupThatAUserHasNamedAfterThem) {
  EXPECT_NE(container_in("0::/user.slice/user@1000.service/docker-" + kSomeContainer + ".scope\n", ""),
            container_in("0::/system.slice/docker-" + kSomeContainer + ".scope\n", ""));
}

}  // namespace
}  // namespace gpuyard
