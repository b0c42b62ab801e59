// `submit` and `rerun`.

#include <fcntl.h>

#include <boost/algorithm/string/replace.hpp>
#include <filesystem>
#include <map>

#include "base/child.h"
#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/booking/run_command.h"
#include "cli/json_output.h"
#include "cli/notify/logout_warning.h"
#include "cli/notify/owner_notices.h"
#include "cli/output.h"
#include "cli/reports/job_ids.h"
#include "cli/submit/runner.h"
#include "cli/submit/submit_commands.h"

namespace gpuyard {
namespace {

std::string current_directory() {
  std::error_code gone;
  std::string directory = std::filesystem::current_path(gone);
  if (gone) throw Failure{fail(Fault::kInvalid, "the current folder has gone: change to one that the job can run in")};
  return directory;
}

/// Nobody will be there to see these mistakes when the job starts.
void check_recipe(const JobRecipe& recipe) {
  const std::string& directory = recipe.directory.bytes;
  if (::access(directory.c_str(), X_OK) != 0) {
    throw Failure{fail(Fault::kInvalid, "cannot enter {}: {}; put it back, or submit the job from another folder",
                       printable(directory), errno_text())};
  }
  if (!recipe.log) return;
  const std::string& log = recipe.log->bytes;
  const bool is_pattern = is_log_pattern(log);
  const std::string folder = parent_folder(log.substr(0, is_pattern ? log.find('{') : log.size()));
  const bool can_write = is_pattern
                             ? ::access(folder.c_str(), W_OK | X_OK) == 0
                             : static_cast<bool>(open_file(log, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK, 0600));
  if (!can_write) {
    throw Failure{fail(Fault::kInvalid, "cannot write the log {}: {}; name another with --log, or leave that out",
                       printable(log), errno_text())};
  }
}

void check_program(const std::string& program, const SubmitRequest& request) {
  // An earlier job may yet make it.
  if (!request.after.empty() || program.find("{task}") != std::string::npos || find_program(program)) return;
  const bool exists = program.find('/') != std::string::npos && ::access(program.c_str(), F_OK) == 0;
  throw Failure{fail(Fault::kInvalid, "cannot run {}: {}{}", quote(program),
                     exists ? "it is not executable" : "command not found", shell_syntax_remedy(program))};
}

TaskNumbers tasks_to_rerun(const Progress& job, bool only_failed) {
  TaskNumbers tasks;
  for (const TaskGroup& group : job.tasks) {
    if (!only_failed || group.state > JobState::kSucceeded)
      tasks.insert(tasks.end(), group.tasks.begin(), group.tasks.end());
  }
  if (const auto place = array_task_in(job.id)) tasks = {place->task};
  std::ranges::sort(tasks);
  return tasks;
}

/// Nothing if only failed ones are wanted, and there is none.
std::optional<JobRecipe> recipe_to_rerun(Client& client, const std::string& id, bool only_failed) {
  const auto job = client.ask_for<Progress>(ProgressRequest{id}).or_throw();
  if (job.uid != own_uid())
    throw Failure{fail(Fault::kForbidden, "job {} is another user's: only they can run it again", id)};
  if (!job.token) {
    throw Failure{fail(
        Fault::kInvalid,
        "job {0} was not submitted, so its folder and variables were not kept: `gpuyard report {0}` shows its command",
        id)};
  }
  if (!job.is_over() && (job.tasks.empty() || !only_failed)) {
    throw Failure{fail(Fault::kRefused, "job {0} is still {1}: `gpuyard wait {0}` or `gpuyard cancel {0}` first", id,
                       name_of(job.state))};
  }
  JobRecipe recipe = JobFolders{client.locations()}.load(*job.token).or_throw();
  recipe.request.tasks = tasks_to_rerun(job, only_failed);
  const bool has_none = job.tasks.empty() ? job.state == JobState::kSucceeded : recipe.request.tasks.empty();
  if (only_failed && has_none) return std::nullopt;
  check_recipe(recipe);
  return recipe;
}

/// The reruns of the jobs that it came after, and those of them that have yet to end. `new_ids` has the reruns so far.
std::vector<std::string> awaited_by_rerun(Client& client, const std::string& id, std::span<const std::string> before,
                                          const std::map<std::string, std::string>& new_ids) {
  std::vector<std::string> awaited;
  for (const std::string& earlier : before) {
    const std::size_t count = awaited.size();
    for (const auto& [old_id, new_id] : new_ids) {
      if (is_covered_by(old_id, earlier) || is_covered_by(earlier, old_id)) awaited.push_back(new_id);
    }
    if (awaited.size() > count) continue;
    const auto job = client.ask_for<Progress>(ProgressRequest{earlier});
    if (!job || job->state == JobState::kSucceeded) continue;
    if (job->is_over()) {
      say("job {0} came after {1}, which did not succeed, and now starts without waiting. `gpuyard rerun {1} {0}` "
          "keeps their order",
          id, earlier);
    } else {
      awaited.push_back(earlier);
    }
  }
  return awaited;
}

}  // namespace

void describe(Json& json, SubmittedJob& job) {
  json("id", job.id);
  json("url", job.url);
  json("tasks", job.tasks);
  json("log", job.log);
}

SubmitFlags::SubmitFlags(Arguments& arguments) {
  arguments.option("--after", "ID[,ID...]", after_, "Start only once these jobs or arrays of yours have succeeded");
  arguments.option("--array", "1-30[%4]", array_,
                   "Run it once for each number, which replaces {task}; with %4, at most four at a time");
  arguments.option("--log", "FILE", log_, "Append the output to this file; {id} and {task} are filled in");
}

JobRecipe SubmitFlags::recipe(Client& client, const BookRequest& booking,
                              const std::vector<std::string>& command) const {
  JobRecipe recipe{.directory = {current_directory()}, .settings = ProcessSettings::own()};
  SubmitRequest& request = recipe.request;
  static_cast<BookRequest&>(request) = booking_for(command, booking);
  if (array_) {
    TaskRange range = parse_task_range(*array_).or_throw();
    request.tasks = std::move(range.tasks);
    request.most_at_once = range.most_at_once;
  }
  if (after_) request.after = job_ids(client, std::array{*after_});
  if (after_ && request.after.empty())
    throw Failure{fail(Fault::kInvalid, "--after names no job: write one such as e17")};
  for (const std::string& word : command) recipe.command.push_back({word});
  for (char** variable = environ; *variable != nullptr; ++variable) recipe.variables.push_back({*variable});
  if (log_) recipe.log = RawText{std::filesystem::path{recipe.directory.bytes} / *log_};
  check_program(command.front(), request);
  check_recipe(recipe);
  return recipe;
}

SubmittedJob submit_job(Client& client, JobRecipe recipe, StartGate* gate) {
  check_notify_settings().or_throw();
  const JobFolders folders{client.locations()};
  if (const auto saved = folders.save(recipe); !saved)
    throw Failure{fail(Fault::kUnavailable, "nothing was submitted: {}; make room there, or set XDG_STATE_HOME",
                       saved.error().message)};
  replace_confined_runner(client.locations(), recipe.settings);
  const std::string& token = recipe.request.token;
  if (gate != nullptr) gate->shut(folders, token).or_throw();
  auto receipt = client.ask_for<Receipt>(recipe.request, 1min);
  if (!receipt) {
    // With no answer, the daemon may have the job all the same.
    const bool may_have_it =
        client.has_found_daemon() && (client.was_cut_off() || receipt.error().fault == Fault::kPending);
    if (!may_have_it) {
      folders.remove(token);
      throw Failure{receipt.error()};
    }
    (void)wake_runner(client.locations());
    throw Failure{fail(Fault::kUnavailable, "{}. `gpuyard queue` will show whether the job was submitted",
                       receipt.error().message)};
  }
  folders.note_id(token, receipt->id);
  if (const auto woken = wake_runner(client.locations()); !woken) {
    (void)client.ask(CancelRequest{.ids = {receipt->id},
                                   .failure = "the process that starts its owner's jobs could not be started"});
    throw Failure{fail(Fault::kUnavailable, "job {} will not run: {}", receipt->id, woken.error().message)};
  }
  if (gate == nullptr) {
    if (const auto watched = have_owner_told(client.locations(), receipt->id); !watched)
      say("{}", watched.error().message);
  }
  const std::string job = recipe.request.tasks.empty() ? receipt->id : receipt->id + "_{task}";
  return {receipt->id, receipt->url, std::max<std::size_t>(recipe.request.tasks.size(), 1),
          recipe.log ? boost::replace_all_copy(recipe.log->bytes, "{id}", job) : folders.log_path(token, job),
          recipe.request.after.empty() ? receipt->waits_because : ""};
}

int submit_command(Arguments& arguments) {
  const RunFlags run_flags{arguments};
  const SubmitFlags flags{arguments};
  bool json = false;
  bool quiet = false;
  arguments.flag("--json", json, "Print JSON");
  arguments.flag("-q,--quiet", quiet, "Print only the id");
  std::vector<std::string> command;
  arguments.command(command);
  arguments.parse();

  Client client;
  const SubmittedJob job = submit_job(client, flags.recipe(client, run_flags.request(), command));
  print((json ? to_json(job) : job.id) + "\n");
  if (!json && !quiet && ::isatty(STDERR_FILENO) == 1) {
    say("submitted {}: {}", counted(job.tasks, "job"), printable(job.url));
    if (!job.waits_because.empty()) say("waiting: {}", printable(job.waits_because));
  }
  if (const auto warning = logout_warning()) say("{}", *warning);
  return 0;
}

int rerun_command(Arguments& arguments) {
  std::vector<std::string> words;
  bool only_failed = false;
  bool json = false;
  arguments.positional("ID", words, "Submitted jobs of yours, tasks or whole arrays");
  arguments.flag("--failed", only_failed, "Only the jobs and tasks that have ended without success");
  arguments.flag("--json", json, "Print JSON");
  arguments.parse();

  Client client;
  // All are checked before any is submitted.
  std::vector<std::pair<std::string, JobRecipe>> recipes;
  for (const std::string& id : required_job_ids(client, words)) {
    if (auto recipe = recipe_to_rerun(client, id, only_failed)) recipes.emplace_back(id, std::move(*recipe));
  }
  if (recipes.empty()) say("nothing has failed, so nothing is run again");
  // A job can only come after older ones.
  std::ranges::stable_sort(
      recipes, {}, [](const auto& one) { return parse_submitted_id(one.first).value_or(SubmittedId{}).number; });
  std::vector<SubmittedJob> submitted;
  std::map<std::string, std::string> new_ids;
  for (auto& [id, recipe] : recipes) {
    recipe.request.after = awaited_by_rerun(client, id, recipe.request.after, new_ids);
    SubmittedJob& job = submitted.emplace_back(submit_job(client, std::move(recipe)));
    new_ids[id] = job.id;
    job.id += id.substr(whole_id(id).size());
    job.log = with_task(job.log, job.id);
    if (!json) print(job.id + "\n");
  }
  if (json) print_json(JsonField{"jobs", std::move(submitted)});
  if (const auto warning = recipes.empty() ? std::nullopt : logout_warning()) say("{}", *warning);
  return 0;
}

}  // namespace gpuyard
