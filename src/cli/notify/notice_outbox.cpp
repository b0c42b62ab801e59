#include "cli/notify/notice_outbox.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "api/client.h"
#include "base/child.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/reports/report_text.h"

namespace gpuyard {
namespace {

constexpr Duration kLongestNotifyCommand = 1min;

std::string notice_path(const std::string& outbox, const DueNotice& notice) {
  return fmt::format("{}/{}.{}", outbox, notice.job, name_of(notice.event));
}

Result<> await_notify_command(Pid shell) {
  const Instant began = instant_now();
  for (siginfo_t ended{};;) {
    if (::waitid(P_PID, static_cast<id_t>(raw(shell)), &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0)
      break;
    const Duration waited = instant_now() - began;
    if (waited > kLongestNotifyCommand) {
      ::kill(-raw(shell), SIGKILL);
      await_child(shell);
      return fail(Fault::kUnavailable, "it was killed after {}", duration_text(kLongestNotifyCommand));
    }
    std::this_thread::sleep_for(std::clamp<Duration>(waited / 4, 1ms, 200ms));
  }
  if (const int status = await_child(shell); status != 0) return fail(Fault::kUnavailable, "exit {}", status);
  return {};
}

/// What came from a job reaches the command only as variables and on stdin, so no shell reads it as code.
Result<> run_notify_command(const std::string& command, NoticeEvent event, const JobReport& job) {
  const UniqueFd report{::memfd_create("report", MFD_CLOEXEC)};
  if (!report || !write_all(report.get(), report_text(job, Detail::kFull, std::nullopt)))
    return fail_errno("cannot hand it the report");
  ::lseek(report.get(), 0, SEEK_SET);
  const auto shell =
      start_child({.program = "/bin/sh",
                   .arguments = {"sh", "-c", command},
                   .variables = {fmt::format("GPUYARD_EVENT={}", name_of(event)), "GPUYARD_NOTICE_JOB=" + job.id,
                                 "GPUYARD_NOTICE_NAME=" + printable(job.name),
                                 fmt::format("GPUYARD_NOTICE_STATE={}", name_of(job.state)),
                                 "GPUYARD_NOTICE_URL=" + printable(job.url),
                                 "GPUYARD_NOTICE_SUBJECT=" + notice_subject(event, job)},
                   .streams = {report.get(), STDERR_FILENO, STDERR_FILENO},
                   .session = ChildSpec::Session::kOwn});
  return shell ? await_notify_command(*shell) : shell.error();
}

/// Throws Failure if the notice should be tried again later.
void deliver_notice(Client& client, const DueNotice& notice) {
  const NotifySettings settings = own_notify_settings().or_throw();
  if (settings.command.empty()) return;
  const auto job = client.ask_for<JobReport>(ReportRequest{{.id = notice.job}}, 1min);
  if (!job && job.error().fault != Fault::kNotFound) throw Failure{job.error()};
  const Result<> ran = job ? run_notify_command(settings.command, notice.event, *job) : job.error();
  if (ran) return;
  say("{}: the [notify] command failed for job {} ({}): {}", local_time_text(wall_now()), notice.job,
      name_of(notice.event), ran.error().message);
}

}  // namespace

Result<> post_notice(const std::string& outbox, const DueNotice& notice) {
  if (auto made = make_folder(outbox, 0700); !made) return made;
  if (open_file(notice_path(outbox, notice), O_WRONLY | O_CREAT, 0600)) return {};
  return fail_errno("cannot write in {}", printable(outbox));
}

std::vector<DueNotice> posted_notices(const std::string& outbox) {
  std::vector<DueNotice> notices;
  for (const std::string& name : list_folder(outbox)) {
    const std::size_t dot = name.find('.');
    const auto event = dot == std::string::npos ? std::nullopt : from_name<NoticeEvent>(name.substr(dot + 1));
    if (event) notices.push_back({name.substr(0, dot), *event});
  }
  std::ranges::sort(notices, {}, [](const DueNotice& notice) {
    const SubmittedId id = parse_submitted_id(notice.job).value_or(SubmittedId{});
    return std::tuple{id.number, id.task.value_or(UINT32_MAX), notice.event};
  });
  return notices;
}

int notify_main(std::span<const std::string> words) {
  if (words.size() != 1) throw Failure{fail(Fault::kInvalid, "only the runner starts this, with a folder")};
  const std::string& outbox = words.front();
  const UniqueFd lock = open_file(outbox + "/lock", O_RDWR | O_CREAT, 0600);
  if (!lock) throw Failure{fail_errno("cannot lock {}", printable(outbox))};
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) return 0;
  std::error_code stays_in_the_root;
  std::filesystem::current_path(environment_variable("HOME").value_or("/"), stays_in_the_root);
  Client client;
  for (const DueNotice& notice : posted_notices(outbox)) {
    deliver_notice(client, notice);
    if (::unlink(notice_path(outbox, notice).c_str()) != 0)
      throw Failure{fail_errno("cannot remove a notice from {}", printable(outbox))};
  }
  return 0;
}

}  // namespace gpuyard
