// The process that waits in the queue for one submitted job, and then is its `gpuyard run`.

#include <fcntl.h>
#include <sys/prctl.h>

#include <boost/algorithm/string/replace.hpp>

#include "base/log.h"
#include "base/text.h"
#include "cli/booking/run_command.h"
#include "cli/submit/runner.h"
#include "cli/submit/start_gate.h"

namespace gpuyard {
namespace {

constexpr const char* kTaskVariable = "GPUYARD_TASK_ID";
constexpr const char* kArrayVariable = "GPUYARD_ARRAY_ID";

class JobStart {
 public:
  JobStart(std::string id, std::string token) : id_(std::move(id)), token_(std::move(token)) {}

  int run() {
    const auto recipe = folders_.load(token_);
    // A home that is not mounted yet may come back, and the runner tries again.
    if (!recipe && recipe.error().fault == Fault::kUnavailable) throw Failure{recipe.error()};
    if (!recipe) return give_up("its command is no longer in its owner's state folder");
    folders_.note_id(token_, id_);
    std::vector<std::string> command;
    for (const RawText& word : recipe->command) command.push_back(with_task(word.bytes, id_));
    BookRequest request = booking_for(command, static_cast<const BookRequest&>(recipe->request));
    request.submitted = id_;
    request.token = token_;
    request.wait = true;
    request.hold = 5min;
    const auto grant =
        await_grant(client_, request_line(request), [](const std::string& /*text*/, bool /*in_line*/) {});
    if (!grant) {
      const Fault fault = grant.error().fault;
      // Otherwise it was cancelled, or the daemon or its disk is away, and it keeps waiting.
      const bool is_final = fault == Fault::kRefused || fault == Fault::kInvalid;
      return is_final ? give_up(grant.error().message.substr(0, grant.error().message.find('\n'))) : 0;
    }
    // The next job must start even if the runner was killed meanwhile.
    resume_runner();
    if (!pass_start_gate(folders_, token_)) return fail_at_the_start("`remote run` had stopped waiting for it");
    if (const auto ready = move_in(*recipe); !ready) return fail_at_the_start(ready.error().message);
    for (const std::string& note : grant->notes) say("{}", printable(note));
    run_booked(client_, *grant, command, std::nullopt, {.is_unattended = true, .at_the_end = resume_runner});
  }

 private:
  int give_up(const std::string& why) {
    (void)client_.ask(CancelRequest{.ids = {id_}, .failure = why});
    return 0;
  }

  /// The remark is public, so it names no path.
  int fail_at_the_start(const std::string& why) {
    (void)client_.ask(FinishRequest{.id = id_, .children_left = false, .start_failure = why});
    return 0;
  }

  Result<> move_in(const JobRecipe& recipe) {
    if (auto opened = write_to_log(recipe); !opened) return opened;
    if (!recipe.settings.adopt())
      say("this job has a lower `ulimit` or priority than it was submitted with, since the process that starts your "
          "jobs has the lower ones");
    if (::chdir(recipe.directory.bytes.c_str()) != 0) {
      const std::string cause = errno_text();
      say("job {} cannot enter {}: {}; put it back, and `gpuyard rerun {}`", id_, printable(recipe.directory.bytes),
          cause, id_);
      return fail(Fault::kUnavailable, "cannot enter the folder that it was submitted in: {}", cause);
    }
    ::clearenv();
    for (const RawText& variable : recipe.variables) change_variable(variable.bytes);
    const auto place = array_task_in(id_);
    change_variable(place ? fmt::format("{}={}", kTaskVariable, place->task) : kTaskVariable);
    change_variable(place ? fmt::format("{}={}", kArrayVariable, whole_id(id_)) : kArrayVariable);
    // Or `logs -f` would show nothing of a Python program for a long while.
    ::setenv("PYTHONUNBUFFERED", "1", /*replace=*/0);
    return {};
  }

  /// The log's name is made once, and is on disk before the command starts. So the job does not run again even if the
  /// daemon's history is put back from a backup.
  Result<> write_to_log(const JobRecipe& recipe) {
    const std::string own = folders_.log_path(token_, id_);
    UniqueFd log;
    if (!recipe.log) {
      log = open_file(own, O_WRONLY | O_CREAT | O_EXCL | O_APPEND, 0600);
    } else if (const std::string chosen = boost::replace_all_copy(with_task(recipe.log->bytes, id_), "{id}", id_);
               ::symlink(chosen.c_str(), own.c_str()) == 0) {
      if (chosen != recipe.log->bytes) (void)make_folder(parent_folder(chosen), 0700);
      log = open_file(chosen, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY, 0600);
    }
    if (!log && errno == EEXIST) return fail(Fault::kRefused, "it had been started before");
    if (!log || !sync_folder(parent_folder(own))) return fail_errno("cannot write its log");
    ::dup2(log.get(), STDOUT_FILENO);
    ::dup2(log.get(), STDERR_FILENO);
    return {};
  }

  std::string id_;
  std::string token_;
  Client client_;
  JobFolders folders_{client_.locations()};
};

}  // namespace

int starter_main(std::span<const std::string> words) {
  if (words.size() != 2) throw Failure{fail(Fault::kInvalid, "only the runner starts this, with an id and a token")};
  ::prctl(PR_SET_NAME, "gpuyard");
  return JobStart{words[0], words[1]}.run();
}

}  // namespace gpuyard
