#pragma once

#include "formats/host_list.h"

namespace gpuyard {

/// One command of gpuyard's, or of Genv's where a host has only that.
struct Question {
  PoolHost host;
  std::vector<std::string> words;       // After the program's name.
  std::vector<std::string> genv_words;  // In their place where there is only a `genv`, unless empty.
  std::string input;
  bool as_root = false;                // Where sudo allows it without a password.
  std::optional<std::string> program;  // Another one than these two.
};

struct Answer {
  PoolHost host;
  std::optional<std::string> problem;  // Why the command did not run to its end. One printable line.
  int status = 0;
  std::string output;  // The command's own, without what start-up files print. As sent, so not printable.
  std::string errors;
  bool is_genv = false;  // The host has a `genv` and no `gpuyard`.
  bool as_root = false;
  bool lacks_program = false;
};

/// Finds the program, runs it, and prints `mark` around what it says.
std::string question_script(const Question& question, std::string_view mark);

/// Nothing until both streams hold the closing mark.
std::optional<Answer> marked_answer(const PoolHost& host, std::string_view output, std::string_view errors,
                                    std::string_view mark);

/// Why there is no answer, from what ssh and the host's shell said.
std::string connection_problem(const PoolHost& host, std::string_view errors, int ssh_status);

/// Its problem, or the last words of a command that failed. Nothing if it went well.
std::optional<std::string> failure_of(const Answer& answer);

}  // namespace gpuyard
