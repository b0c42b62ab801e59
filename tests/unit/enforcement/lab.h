#pragma once

#include <gmock/gmock.h>

#include "share/rules.h"

namespace gpuyard {

constexpr Uid kAda{1001};
constexpr Uid kBen{1002};

/// Two GPUs of 16 GiB with fresh readings, under rules that all stop. Whatever is added later is newer.
class Lab : public testing::Test {
 protected:
  Lab() {
    for (const int index : {0, 1})
      sharing.node.gpus.push_back(
          {.index = index, .uuid = fmt::format("GPU-{}", index), .age = 0s, .memory_limit = 16_GiB});
    rules.policy = {Strictness::kStop, Strictness::kStop, Strictness::kStop, Strictness::kStop, Strictness::kStop};
  }

  static std::string name_for(Uid user) { return user == kAda ? "ada" : "ben"; }
  GpuStatus& gpu(int index) { return sharing.node.gpus.at(static_cast<std::size_t>(index)); }

  EnvironmentStatus& book(const std::string& id, Uid user, const std::vector<int>& gpus,
                          std::optional<Bytes> fraction = std::nullopt) {
    EnvironmentStatus environment{.id = id, .eid = id, .uid = user, .user = name_for(user), .booked_for = 1min};
    const WallTime since{std::chrono::seconds{++ticks_}};
    for (const int index : gpus) {
      environment.gpus.push_back({.index = index, .uuid = gpu(index).uuid, .fraction = fraction, .since = since});
      gpu(index).bookings.push_back({.job_id = id, .user = name_for(user), .uid = user, .fraction = fraction});
    }
    return sharing.environments.emplace_back(std::move(environment));
  }

  GpuUse& start(int pid, Uid user, std::optional<std::string> job, int index, std::optional<Bytes> memory = 1_GiB) {
    return gpu(index).processes.emplace_back(GpuUse{.process = {Pid{pid}, ++ticks_},
                                                    .uid = user,
                                                    .user = name_for(user),
                                                    .name = "python",
                                                    .memory = memory,
                                                    .job_id = std::move(job)});
  }

  /// Such as `quota ada stop 12 take e1:0`, for each breach.
  std::vector<std::string> verdicts() {
    std::vector<std::string> lines;
    for (const Breach& breach : find_breaches(sharing, rules)) {
      std::string line = fmt::format("{} {}", name_of(breach.rule), breach.user);
      for (const Offender& one : breach.to_stop) line += fmt::format(" stop {}", raw(one.process.pid));
      for (const HeldGpu& held : breach.to_take_back) line += fmt::format(" take {}:{}", held.job_id, held.gpu);
      lines.push_back(line);
    }
    return lines;
  }

  Sharing sharing;
  Rulebook rules;

 private:
  std::uint64_t ticks_ = 0;
};

}  // namespace gpuyard
