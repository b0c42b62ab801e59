#pragma once

#include "cli/booking/booking.h"

// The parts of `run` that `remote run` shares.

namespace gpuyard {

constexpr int kRefusedStatus = 125;

/// `--gpus`, `--gpu-memory`, `--name` and the terms.
class RunFlags {
 public:
  enum class Usual { kOneGpu, kNoGpu };
  enum class Naming { kByFlag, kNone };

  explicit RunFlags(Arguments& arguments, Usual usual = Usual::kOneGpu, Naming naming = Naming::kByFlag);

  /// After parsing. Throws Failure on a value that cannot be read.
  [[nodiscard]] BookRequest request() const;

 private:
  Usual usual_;
  std::optional<std::string> gpus_;
  std::optional<std::string> gpu_memory_;
  std::optional<std::string> name_;
  std::optional<TermsFlags> terms_;  // Made last, for the order in the help.
};

/// The same booking for an environment that the caller is to hold.
ActivateRequest activation_for(const BookRequest& booking);

/// Adds the command, and a name from it if there is none.
BookRequest booking_for(const std::vector<std::string>& command, BookRequest request);

/// What to add to "command not found" for a word that only a shell would understand.
std::string_view shell_syntax_remedy(const std::string& program);

struct RunManner {
  enum class Report { kText, kJson, kNone };
  Report report = Report::kText;
  /// Its stderr is a log, and nobody waits for its exit. So it waits for a daemon that is away, to tell how it ended.
  bool is_unattended = false;
  std::function<void()> at_the_end;
};

/// Runs the command in its booking, reports on stderr, and ends as it did. `tunnel` makes the report's link work.
[[noreturn]] void run_booked(Client& client, const Grant& grant, const std::vector<std::string>& command,
                             const std::optional<std::string>& tunnel, const RunManner& manner = {});

}  // namespace gpuyard
