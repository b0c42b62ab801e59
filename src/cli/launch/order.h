#pragma once

#include "base/raw_text.h"
#include "cli/llm/llm.h"
#include "cli/submit/submit_commands.h"

namespace gpuyard {

struct WindowSize {
  std::uint16_t rows = 0;
  std::uint16_t columns = 0;
};

struct TerminalKind {
  std::string name;  // TERM
  WindowSize size;
  std::uint8_t erase_key = 0;
  bool has_stderr = true;
};

/// What a host is to book, and what to start there.
struct Order {
  BookRequest booking;                // An empty name is filled in there.
  std::vector<RawText> command;       // None means the user's shell.
  std::optional<ModelServer> server;  // What the command serves.
  RawText directory;
  bool detach = false;                    // Submit the command, and see it start.
  std::optional<SubmitFlags> submission;  // Submit it with these, and return at once.
  bool is_errand = false;                 // Book nothing: `command` has the words of one of gpuyard's own.
  bool mark_prompt = true;
  std::optional<TerminalKind> terminal;
  std::string ssh_target;  // How the user names the host to ssh, for the line that makes a link work.

  [[nodiscard]] bool submits() const { return detach || submission; }
};

struct Started {
  std::string id;
  std::string url;
  std::string gpus;  // `0,1`
  std::optional<std::string> log;
  std::size_t tasks = 1;
};

void describe(Json& json, WindowSize& size);
void describe(Json& json, TerminalKind& terminal);
void describe(Json& json, Order& order);
void describe(Json& json, Started& started);

}  // namespace gpuyard
