// `remote run`, `remote activate` and `remote submit`, on the user's own computer.

#include "cli/launch/launch_commands.h"

#include <csignal>
#include <cstdlib>

#include "base/log.h"
#include "base/text.h"
#include "cli/booking/run_command.h"
#include "cli/booking/supervisor.h"
#include "cli/json_output.h"
#include "cli/launch/pool_jobs.h"
#include "cli/launch/search.h"
#include "cli/launch/session.h"
#include "cli/output.h"
#include "cli/remote/remote_commands.h"
#include "cli/reports/report_text.h"
#include "cli/subcommands.h"
#include "remote/ssh.h"

namespace gpuyard {
namespace {

constexpr int kLinkBroke = 255;  // As ssh.

Order order_from(BookRequest booking) {
  Order order{.booking = std::move(booking)};
  // What this machine keeps us to says nothing about the GPUs there.
  order.booking.among.reset();
  order.booking.visible.clear();
  // As the shell has it: links often differ between machines, behind the same path.
  const std::unique_ptr<char, void (*)(void*)> directory{::get_current_dir_name(), std::free};
  if (directory) order.directory.bytes = directory.get();
  return order;
}

void announce(const Attempt& attempt, const Order& order) {
  const Started& job = attempt.started();
  const PoolHost& host = attempt.host();
  const std::string target = ssh_destination(host);
  const std::string gpus =
      job.gpus.empty() ? "no GPU" : (job.gpus.find(',') == std::string::npos ? "GPU " : "GPUs ") + job.gpus;
  std::string text = fmt::format("job {} is on {}, with {}", job.id, host.name(), gpus);
  if (job.log) {
    text += fmt::format(
        "\n  To follow it:\n    $ gpuyard remote -H {0} logs -f {1}\n  To stop it:\n    $ gpuyard remote -H {0} cancel "
        "{1}",
        shell_word((host.user ? *host.user + "@" : "") + host.name()), job.id);
  }
  // The others' link comes with their report.
  if (job.log || order.command.empty()) {
    text += "\n  " + job.url;
    if (const auto tunnel = tunnel_through(target, job.url))
      text += "\n  To open the link, first run this on your own computer:\n    $ " + *tunnel;
  }
  say("{}", printable_lines(text));
}

struct JobOnHost {
  std::string host;
  SubmittedJob job;
};

void describe(Json& json, JobOnHost& one) {
  json("host", one.host);
  describe(json, one.job);
}

/// As JSON, or else as `line`.
void print_job_on_host(const Attempt& attempt, const std::string& line) {
  const Started& job = attempt.started();
  if (wants_json())
    return print_json(JobOnHost{attempt.host().name(), {job.id, job.url, job.tasks, job.log.value_or("")}});
  print(printable(line) + "\n");
}

/// Returns only the status of a job that is detached or lost. Throws Failure if nothing was started.
int launch(const Pool& pool, Order order) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  if (!order.detach) order.terminal = own_terminal();
  auto attempt = book_in_pool(pool, order);
  const std::string host = attempt->host().name();
  const UniqueFd signals = catch_signals_for_job();
  attempt->start();
  if (attempt->stage() == Attempt::Stage::kRefused)
    throw Failure{fail(Fault::kRefused, "{}: {}", host, printable_lines(attempt->why_not()))};
  if (attempt->stage() == Attempt::Stage::kFailed) {
    tell_failure(fail(Fault::kUnavailable,
                      "lost {} as the job was starting ({}); `gpuyard remote jobs` tells whether it did", host,
                      attempt->why_not()));
    return kLinkBroke;
  }

  announce(*attempt, order);
  const std::string id = printable(attempt->started().id);
  if (order.detach) {
    print_job_on_host(*attempt, fmt::format("{} {}", host, id));
    return 0;
  }
  if (const auto status = attend(attempt->link(), signals, order.terminal.has_value())) {
    attempt.reset();
    end_like(*status);
  }
  tell_failure(fail(Fault::kUnavailable,
                    "lost {} ({}). Job {} gets SIGHUP when that host notices; `remote submit` outlasts a connection",
                    host, attempt->last_words(), id));
  return kLinkBroke;
}

}  // namespace

int remote_run_command(Arguments& arguments, const PoolFlags& flags) {
  const RunFlags booking{arguments};
  bool detach = false;
  std::vector<std::string> command;
  arguments.flag("--detach", detach, "Once it has started, return, and send the job's output to a log file");
  arguments.command(command);
  arguments.parse(kRefusedStatus);
  try {
    Order order = order_from(booking.request());
    order.detach = detach;
    for (std::string& word : command) order.command.push_back({std::move(word)});
    return launch(Pool{flags}, std::move(order));
  } catch (const Failure& failure) {
    tell_failure(failure.error);
  } catch (const Exit&) {  // NOLINT(bugprone-empty-catch): --exit-on-error has said why.
  }
  return kRefusedStatus;
}

int remote_activate_command(Arguments& arguments, const PoolFlags& flags) {
  const RunFlags booking{arguments, RunFlags::Usual::kNoGpu};
  bool no_prompt = false;
  arguments.flag("--no-prompt", no_prompt, "Leave the prompt as it is");
  arguments.parse();
  Order order = order_from(booking.request());
  order.mark_prompt = !no_prompt;
  return launch(Pool{flags}, std::move(order));
}

int remote_llm_command(Arguments& arguments, const PoolFlags& flags) {
  const auto serve = [&](Arguments& words) {
    const ServeFlags serving{words};
    bool detach = false;
    words.flag("--detach", detach, "Once it has started, return, and send the server's output to a log file");
    words.parse();
    Order order = order_from(serving.booking());
    order.command = {{"ollama"}, {"serve"}};
    order.server = serving.server();
    order.detach = detach;
    return launch(Pool{flags}, std::move(order));
  };
  return run_subcommand(
      arguments,
      {{"ps", "List the models that all hosts serve", [&](Arguments& words) { return remote_llm_ps(words, flags); }},
       {"serve", "Book GPUs on the best host, and run `ollama serve` there", serve},
       {"attach", "Talk to a model, on the first host that serves it",
        [&](Arguments& words) { return remote_llm_attach(words, flags); }}},
      "ps");
}

int remote_submit_command(Arguments& arguments, const PoolFlags& flags) {
  const RunFlags booking{arguments};
  SubmitFlags submission{arguments};
  bool quiet = false;
  std::vector<std::string> command;
  arguments.flag("-q,--quiet", quiet, "Print only the id");
  arguments.command(command);
  arguments.parse();
  Order order = order_from(booking.request());
  for (std::string& word : command) order.command.push_back({std::move(word)});

  const Pool pool{flags};
  std::optional<PoolHost> only;
  if (std::optional<std::string>& after = submission.after()) {
    const std::vector<JobsOnHost> awaited = jobs_named(pool, std::array{*after});
    if (awaited.size() > 1) {
      throw Failure{fail(Fault::kInvalid,
                         "--after takes jobs of one host. For several, write `remote wait ID… && remote submit …`")};
    }
    only = awaited.front().host;
    after = join(awaited.front().ids, ",");
  }
  order.submission = submission;
  std::signal(SIGPIPE, SIG_IGN);
  const auto attempt = hand_to_pool(pool, order, only);
  const Started& job = attempt->started();
  print_job_on_host(*attempt, pool_id(attempt->host(), job.id));
  if (!quiet && !wants_json() && ::isatty(STDERR_FILENO) == 1)
    say("submitted {} to {}: {}", counted(job.tasks, "job"), attempt->host().name(), printable(job.url));
  return 0;
}

}  // namespace gpuyard
