#pragma once

#include "cli/booking/run_command.h"

// Language models served by Ollama. As in Genv, all that is known of one is its environment's name: `llm/MODEL/PORT`.

namespace gpuyard {

struct ServedModel {
  std::string model;
  std::uint16_t port = 0;

  /// Nothing if the name is not a model's. The model may have slashes of its own.
  static std::optional<ServedModel> from_name(std::string_view environment_name);
  /// `env OLLAMA_HOST=… ollama run MODEL`
  [[nodiscard]] std::vector<std::string> client_command() const;
};

struct ModelServer {
  std::string model;
  std::string host = "127.0.0.1";
  std::uint16_t port = 0;  // Any free one.

  /// Chooses the port, and sets OLLAMA_HOST. Gives the environment's name. Throws Failure if Ollama is missing or the
  /// port is taken.
  [[nodiscard]] std::string prepare() const;
};

void describe(Json& json, ModelServer& server);

/// The words of `llm serve`.
class ServeFlags {
 public:
  explicit ServeFlags(Arguments& arguments);

  /// After parsing. Both throw Failure on a value that cannot be read.
  [[nodiscard]] ModelServer server() const;
  [[nodiscard]] BookRequest booking() const;

 private:
  std::string model_;
  std::optional<std::string> host_;
  std::optional<std::string> port_;
  RunFlags booking_;
};

/// Ends the command with Genv's line.
[[noreturn]] void end_without_model(const std::string& model);

int llm_command(Arguments& arguments);

}  // namespace gpuyard
