#include <sys/wait.h>

#include "base/host.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/booking.h"
#include "cli/commands.h"
#include "cli/job_name.h"
#include "cli/report_text.h"
#include "cli/supervisor.h"

namespace gpuyard {
namespace {

constexpr int kRefused = 125;
// Well within a request's limit, even if every byte needs an escape.
constexpr std::size_t kLongestText = 4096;
// The job's own exit waits for this.
constexpr Duration kPatienceAtTheEnd = 3s;

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

std::string command_line(const std::vector<std::string>& command) {
  std::vector<std::string> words;
  std::ranges::transform(command, std::back_inserter(words), shell_word);
  return valid_utf8(join(words, " "), kLongestText);
}

Result<Grant> book(Client& client, BookRequest request, const std::optional<std::string>& gpus,
                   const TermsFlags& flags) {
  try {
    static_cast<Terms&>(request) = flags.terms();
    request.gpus = gpus ? parse_count(*gpus, "--gpus").or_throw()
                        : static_cast<std::uint16_t>(std::max<std::size_t>(1, request.indices.size()));
    if (request.gpu_memory) parse_size(*request.gpu_memory).or_throw();
    return await_grant(client, request_line(request));
  } catch (const Failure& failure) {
    return failure.error;
  }
}

std::string ending_text(int wait_status) {
  return WIFSIGNALED(wait_status) ? "killed by " + signal_name(WTERMSIG(wait_status))
                                  : fmt::format("exit {}", WEXITSTATUS(wait_status));
}

void report_end(Client& client, const Grant& grant, const CommandOutcome& outcome) {
  const int status = outcome.wait_status;
  const auto job =
      client
          .ask_for<JobReport>(
              FinishRequest{.id = grant.id,
                            .exit_code = WIFEXITED(status) ? std::optional{WEXITSTATUS(status)} : std::nullopt,
                            .signal = WIFSIGNALED(status) ? std::optional{WTERMSIG(status)} : std::nullopt,
                            .time = outcome.ended,
                            .children_seconds = to_seconds(outcome.cpu_time),
                            .largest_process = outcome.largest_process,
                            .children_left = outcome.children_left},
              kPatienceAtTheEnd)
          .or_throw();
  if (outcome.start_error != 0) return;
  if (!job.end)
    say("the command ended ({}), but a process that it started is still on a GPU, so the booking stays",
        ending_text(status));
  say("{}", trim(report_text(job, Detail::kBrief, own_tunnel_command(job.url))));
}

}  // namespace

int run_command(Arguments& arguments) {
  std::optional<std::string> gpus;
  std::optional<std::string> gpu_memory;
  std::optional<std::string> name;
  std::vector<std::string> command;
  arguments.option("--gpus", "N", gpus, "How many GPUs to book; 1 by default, and 0 only watches");
  arguments.option("--gpu-memory", "SIZE", gpu_memory, "Book only this much of each, such as 4GiB");
  arguments.option("--name", "NAME", name, "What to call the job; by default its script or program");
  TermsFlags terms{arguments};
  arguments.command(command);
  arguments.parse(kRefused);

  Client client;
  const auto grant = book(client,
                          {.gpu_memory = gpu_memory,
                           .name = valid_utf8(name ? *name : job_name(command, exists), kLongestText),
                           .command = command_line(command)},
                          gpus, terms);
  if (!grant) {
    say("{}", grant.error().message);
    return kRefused;
  }
  const CommandOutcome outcome = supervise(command, variable_changes(*grant));
  if (outcome.start_error != 0) {
    const bool searched = outcome.start_error == ENOENT && command.front().find('/') == std::string::npos;
    say("cannot run {}: {}", quote(command.front()), searched ? "command not found" : errno_text(outcome.start_error));
  }
  try {
    report_end(client, *grant, outcome);
  } catch (const std::exception& error) {
    say("job {0} ended, {1}. There is no report now ({2}); try `gpuyard report {0}` later", grant->id,
        ending_text(outcome.wait_status), error.what());
  }
  end_like(outcome.wait_status);
}

}  // namespace gpuyard
