#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"

namespace gpuyard {

constexpr std::size_t kMostHosts = 10'000;

/// A machine to reach by SSH. What is missing is left to ssh's own configuration.
struct PoolHost {
  std::string address;  // A name, an alias of ssh's or an IP address without brackets. Never starts with `-`.
  std::optional<std::string> user;
  std::optional<std::uint16_t> port;

  /// As listings show it: `gpu1`, `gpu1:2222`, `[::1]:2222`
  [[nodiscard]] std::string name() const;
  bool operator==(const PoolHost&) const = default;
};

/// A host file's text, or the value of `-H`. A machine that is named twice counts once.
/// With several lines, an error starts with `line N: `.
Result<std::vector<PoolHost>> parse_hosts(std::string_view text);

/// At least one host.
Result<std::vector<PoolHost>> read_host_file(const std::string& path);

Result<std::string> parse_login_name(std::string_view text);

}  // namespace gpuyard
