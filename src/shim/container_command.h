#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"

// The command line of `docker run` and `podman run`.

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
  [[nodiscard]] bool is_on(std::string_view option) const;
  [[nodiscard]] bool sets_variable(std::string_view name) const;
  /// What the last `-e` gives it, or else an `--env-file`. For a bare name, that is this process's value.
  [[nodiscard]] std::optional<std::string> variable(const char* name) const;
  void drop_variable(std::string_view name);
  void add(std::vector<std::string> more) { options.push_back({std::move(more)}); }
  [[nodiscard]] bool asks_for_gpus() const;
  /// A privileged container gets the device files of all cards, whatever it asks for.
  [[nodiscard]] bool reaches_gpus() const { return asks_for_gpus() || is_on("--privileged"); }
  [[nodiscard]] std::vector<std::string> words() const;
};

/// A GPU that a container may have.
struct OfferedGpu {
  std::string name;                  // As NVIDIA's toolkit is to be told.
  std::vector<std::string> aliases;  // Its index and its UUID.
  std::string cdi_name = name;
  std::string in_shell = name;    // In the CUDA_VISIBLE_DEVICES that gpuyard has set.
  std::string unconfined = name;  // For CUDA in a container that has the device files of all cards.
};

struct ConfinedCommand {
  ContainerCommand command;
  std::vector<std::size_t> gpus;  // The places among those offered that it gets, ascending.
};

/// Narrows every request for GPUs to those offered, and puts `added` after the first. A CUDA_VISIBLE_DEVICES that goes
/// in gets the container's names for them. Refusals are in Genv's words.
Result<ConfinedCommand> confined_to(ContainerCommand command, Engine engine, std::span<const OfferedGpu> gpus,
                                    const std::vector<std::string>& added);

}  // namespace gpuyard::shim
