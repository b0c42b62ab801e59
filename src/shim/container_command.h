#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

// The command line of `docker run` and `podman run`.

namespace gpuyard::shim {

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
  [[nodiscard]] std::vector<std::string> words() const;
};

}  // namespace gpuyard::shim
