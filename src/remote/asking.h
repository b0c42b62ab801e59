#pragma once

#include <span>

#include "base/time.h"
#include "remote/question.h"

namespace gpuyard {

struct Patience {
  Duration deadline = 15s;  // For each host, from the start of its ssh.
  std::size_t fan_out = 32;
};

/// Asks in parallel, and answers in the order of the questions. Any thread may call it.
std::vector<Answer> ask_hosts(std::span<const Question> questions, const Patience& patience);

}  // namespace gpuyard
