#include "cli/json_output.h"

#include "api/messages.h"
#include "base/child.h"
#include "base/log.h"
#include "base/text.h"

namespace gpuyard {
namespace {

bool& json_is_wanted() {
  static bool wanted = false;
  return wanted;
}

}  // namespace

bool wants_json() { return json_is_wanted(); }

void want_json() { json_is_wanted() = true; }

void want_json_if_among(std::span<const std::string> words) {
  const auto end = std::ranges::find(words, "--");
  if (std::find(words.begin(), end, kJsonFlag) != end) want_json();
}

void tell_failure(const Error& error) {
  say("{}", error.message);
  print_json_failure(error);
}

/// Not through `print`, which throws: the failure may be that stdout cannot be written.
void print_json_failure(const Error& error) {
  if (wants_json()) write_all(STDOUT_FILENO, error_line(error) + "\n");
}

int become_command(const std::vector<std::string>& words) {
  constexpr int kNoSuchCommand = 127;
  const int status = become_program(words);
  const bool missing = status == kNoSuchCommand;
  print_json_failure(fail(missing ? Fault::kNotFound : Fault::kInvalid, "cannot run {}: {}", quote(words.front()),
                          missing ? "command not found" : "it cannot be executed"));
  return status;
}

}  // namespace gpuyard
