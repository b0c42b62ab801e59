#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"

// The command line of `docker run` and `podman run`. Pure.

namespace gpuyard::shim {

enum class Engine { kDocker, kPodman };

/// An option as it was typed: one word, or two with its value.
struct EngineOption {
  std::vector<std::string> words;
  std::string name;  // `--env`, also for `-e`. Of several letters in one word, the last's.
  std::optional<std::string> value;
};

/// A command that makes a container.
struct ContainerCommand {
  std::vector<std::string> before;  // The engine's own options, and `run` or `create`.
  std::vector<EngineOption> options;
  std::vector<std::string> rest;  // The image and the containerised command, which are never looked into.

  /// Nothing for any other command. `more_switches` are options that take no value, beside the engines' own.
  static std::optional<ContainerCommand> read(std::span<const std::string> words,
                                              std::span<const std::string_view> more_switches = {});

  /// The last, if it is given several times.
  [[nodiscard]] std::optional<std::string> value_of(std::string_view option) const;
  [[nodiscard]] bool sets_variable(std::string_view name) const;
  [[nodiscard]] bool asks_for_gpus() const;
  [[nodiscard]] std::vector<std::string> words() const;
};

/// A GPU that a container may have.
struct OfferedGpu {
  std::string name;                  // As the engine is to be told.
  std::vector<std::string> aliases;  // Its index and its UUID.
};

/// Narrows every request for GPUs to those offered, and puts `added` after the first. Refusals are in Genv's words.
Result<ContainerCommand> confined_to(ContainerCommand command, Engine engine, std::span<const OfferedGpu> gpus,
                                     const std::vector<std::string>& added);

}  // namespace gpuyard::shim
