#include "cli/booking/run_command.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <thread>

#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/booking/booking.h"
#include "cli/booking/job_name.h"
#include "cli/booking/supervisor.h"
#include "cli/booking/tmux_server.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/reports/report_text.h"
#include "cli/submit/runner.h"
#include "stacks/memory_loan.h"

namespace gpuyard {
namespace {

// Well within a request's limit, even if every byte needs an escape.
constexpr std::size_t kLongestText = 4096;
// The command's start waits for this.
constexpr Duration kPatienceAtTheStart = 1s;
// The job's own exit waits for this.
constexpr Duration kPatienceAtTheEnd = 3s;
constexpr Duration kPatienceWhenUnattended = 24h;

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

std::string command_line(const std::vector<std::string>& command) {
  std::vector<std::string> words;
  std::ranges::transform(command, std::back_inserter(words), shell_word);
  return valid_utf8(join(words, " "), kLongestText);
}

std::string ending_text(int wait_status) {
  return WIFSIGNALED(wait_status) ? "killed by " + signal_name(WTERMSIG(wait_status))
                                  : fmt::format("exit {}", WEXITSTATUS(wait_status));
}

void tell_of_leftovers(Client& client, const std::string& id) {
  const auto job = client.ask_for<Grant>(EnvironmentRequest{{.id = id}, true}, kPatienceAtTheEnd);
  std::vector<Pid> members = job ? job->members.value_or(std::vector<Pid>{}) : std::vector<Pid>{};
  std::erase(members, Pid{::getpid()});
  say_what_is_left(id, members);
}

JobReport tell_of_end(Client& client, const Grant& grant, const CommandOutcome& outcome, bool is_unattended) {
  const int status = outcome.wait_status;
  const FinishRequest request{.id = grant.id,
                              .exit_code = WIFEXITED(status) ? std::optional{WEXITSTATUS(status)} : std::nullopt,
                              .signal = WIFSIGNALED(status) ? std::optional{WTERMSIG(status)} : std::nullopt,
                              .time = outcome.ended,
                              .children_seconds = to_seconds(outcome.cpu_time),
                              .largest_process = outcome.largest_process,
                              .children_left = outcome.children_left};
  for (;;) {
    auto job = client.ask_for<JobReport>(request, kPatienceAtTheEnd);
    const Duration waited = instant_now() - outcome.ended;
    struct stat log{};
    const bool is_still_wanted = is_unattended && ::fstat(STDERR_FILENO, &log) == 0 && log.st_nlink > 0;
    if (job || !is_still_wanted || !client.was_cut_off() || waited > kPatienceWhenUnattended)
      return std::move(job).or_throw();
    std::this_thread::sleep_for(std::clamp<Duration>(waited / 10, 200ms, 10s));
  }
}

void report_end(Client& client, const Grant& grant, const CommandOutcome& outcome,
                const std::optional<std::string>& tunnel, const RunManner& manner) {
  // `wait` and `logs` see by this lock that the log has yet to get its report.
  if (struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET}; manner.is_unattended)
    ::fcntl(STDERR_FILENO, F_SETLK, &lock);
  const JobReport job = tell_of_end(client, grant, outcome, manner.is_unattended);
  if (!job.end && outcome.start_error == 0) tell_of_leftovers(client, grant.id);
  if (manner.report == RunManner::Report::kJson) write_all(STDERR_FILENO, to_json(job) + "\n");
  if (manner.report == RunManner::Report::kText && outcome.start_error == 0)
    say("{}", trim(report_text(job, Detail::kBrief, tunnel, terminal_width(STDERR_FILENO))));
}

}  // namespace

std::string_view shell_syntax_remedy(const std::string& program) {
  if (program.find(' ') != std::string::npos)
    return ". Leave out the quotes around the command, or put `sh -c` before it";
  if (program.ends_with(".py") && program.find('=') == std::string::npos) return ". Put `python` before it";
  return program.find('=') == std::string::npos ? "" : ". Set variables before `gpuyard run`, or put `env` before them";
}

RunFlags::RunFlags(Arguments& arguments, Usual usual, Naming naming) : usual_(usual) {
  arguments.option("--gpus", "N", gpus_,
                   usual == Usual::kOneGpu ? "How many GPUs to book; 1 by default, and 0 only watches"
                                           : "How many GPUs to book; none, unless another flag asks for one");
  arguments.option("--gpu-memory", "SIZE", gpu_memory_, kFractionHelp);
  if (naming == Naming::kByFlag)
    arguments.option("--name", "NAME", name_, "What to call the job; by default its script or program");
  terms_.emplace(arguments);
}

BookRequest RunFlags::request() const {
  BookRequest request{.gpu_memory = gpu_memory_, .name = valid_utf8(name_.value_or(""), kLongestText)};
  static_cast<Terms&>(request) = terms_->terms();
  const bool wants_one =
      usual_ == Usual::kOneGpu || request.gpu_memory || request.gpu_type || request.min_memory || request.wait;
  request.gpus = gpus_ ? parse_gpu_count(*gpus_, request)
                       : static_cast<std::uint16_t>(std::max<std::size_t>(wants_one ? 1 : 0, request.indices.size()));
  if (request.gpu_memory) parse_gpu_memory(*request.gpu_memory).or_throw();
  return request;
}

ActivateRequest activation_for(const BookRequest& booking) {
  ActivateRequest request;
  static_cast<Terms&>(request) = static_cast<const Terms&>(booking);
  request.config = {unless_empty(booking.name), booking.gpus > 0 ? std::optional{booking.gpus} : std::nullopt,
                    booking.gpu_memory};
  request.gpus = booking.gpus;
  return request;
}

BookRequest booking_for(const std::vector<std::string>& command, BookRequest request) {
  if (request.name.empty()) request.name = valid_utf8(job_name(command, exists), kLongestText);
  request.command = command_line(command);
  return request;
}

void run_booked(Client& client, const Grant& grant, const std::vector<std::string>& command,
                const std::optional<std::string>& tunnel, const RunManner& manner) {
  const CommandOutcome outcome = supervise(
      command, variable_changes(grant, command.front()),
      [&] { client.tell(StartRequest{grant.id}, kPatienceAtTheStart); },
      [&] {
        if (yama_admits_only_ancestors()) lend_memory_to(client.locations().socket);
      });
  if (outcome.start_error != 0) {
    const bool searched = outcome.start_error == ENOENT && command.front().find('/') == std::string::npos;
    say("cannot run {}: {}{}", quote(command.front()), searched ? "command not found" : errno_text(outcome.start_error),
        outcome.start_error == ENOENT ? shell_syntax_remedy(command.front()) : "");
  }
  try {
    report_end(client, grant, outcome, tunnel, manner);
  } catch (const std::exception& error) {
    say("job {0} ended, {1}. There is no report now ({2}); try `gpuyard report {0}` later", grant.id,
        ending_text(outcome.wait_status), error.what());
  }
  if (manner.at_the_end) manner.at_the_end();
  end_like(outcome.wait_status);
}

int run_command(Arguments& arguments) {
  const RunFlags flags{arguments};
  bool json = false;
  bool quiet = false;
  arguments.flag("-q,--quiet", quiet, "Leave out the link, the place in the queue and the report");
  arguments.flag("--json", json, "End with the report as one line of JSON, on stderr");
  std::vector<std::string> command;
  arguments.command(command);
  arguments.parse(kRefusedStatus);

  Client client;
  Grant grant;
  try {
    BookRequest request = booking_for(command, flags.request());
    if (request.gpus > 0) check_for_running_tmux(command).or_throw();
    if (environment_variable(kDaemonVariable) == client.locations().socket)
      request.inside = environment_variable(kJobVariable).value_or("");
    const auto say_only_notes = [](const std::string& text, bool in_line) {
      if (!in_line) say("{}", text);
    };
    const std::string line = request_line(request);
    grant = (quiet ? await_grant(client, line, say_only_notes) : await_grant(client, line)).or_throw();
  } catch (const Failure& failure) {
    tell_failure(failure.error);
    return kRefusedStatus;
  }
  if (const auto watched = have_owner_told(client.locations(), grant.id); !watched) say("{}", watched.error().message);
  if (!quiet && ::isatty(STDERR_FILENO) == 1) say("job {} starts: {}", grant.id, printable(grant.url));
  // A submitted job may be waiting for this one.
  RunManner manner{.at_the_end = resume_runner};
  if (quiet) manner.report = RunManner::Report::kNone;
  if (json) manner.report = RunManner::Report::kJson;
  run_booked(client, grant, command, own_tunnel_command(grant.url), manner);
}

}  // namespace gpuyard
