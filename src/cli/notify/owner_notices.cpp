#include "cli/notify/owner_notices.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/child.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/notify/notice_outbox.h"

namespace gpuyard {
namespace {

constexpr Duration kBetweenLooksAtFindings = 7s;
// The runner starts no job meanwhile.
constexpr Duration kLongestLookAtEnds = 300ms;
// A file system's clock is coarse, so a folder can change again and keep its time.
constexpr Duration kFolderTimeResolution = 2s;

}  // namespace

Result<> check_notify_settings() {
  const auto settings = own_notify_settings();
  return settings ? Result<>{} : settings.error();
}

Result<bool> watch_for_notices(const std::string& folder, const std::string& job_id) {
  const auto settings = own_notify_settings();
  if (!settings) return settings.error();
  if (settings->command.empty()) return false;
  for (const std::string& part : {parent_folder(folder), folder, folder + "/watched"}) {
    if (const auto made = make_folder(part, 0700); !made) return made.error();
  }
  if (open_file(folder + "/watched/" + job_id, O_WRONLY | O_CREAT | O_TRUNC, 0600)) return true;
  return fail_errno("cannot write in {}", printable(folder));
}

bool OwnerNotices::look(Client& client, std::span<const std::string> unfinished) {
  list_watched();
  try {
    if (!watched_.empty()) {
      const NotifySettings settings = own_notify_settings().or_throw();
      look_at_ended(client, settings, unfinished);
      look_at_running(client, settings);
    }
    last_problem_.clear();
  } catch (const Failure& failure) {
    if (failure.error.message != last_problem_) say("notices are held back: {}", failure.error.message);
    last_problem_ = failure.error.message;
  }
  const bool is_sending = keep_sending();
  return is_sending || !watched_.empty();
}

void OwnerNotices::list_watched() {
  struct stat folder{};
  if (::stat(watched_folder_.c_str(), &folder) != 0) return watched_.clear();
  const WallTime changed{std::chrono::seconds{folder.st_mtime}};
  if (changed == listed_change_) return;
  listed_change_ = wall_now() - changed > kFolderTimeResolution ? std::optional{changed} : std::nullopt;
  watched_ = list_folder(watched_folder_);
  std::erase_if(watched_, [](const std::string& name) { return !parse_submitted_id(name); });
  std::ranges::sort(watched_);
}

void OwnerNotices::look_at_ended(Client& client, const NotifySettings& settings,
                                 std::span<const std::string> unfinished) {
  std::vector<std::string_view> live{unfinished.begin(), unfinished.end()};
  if (!std::ranges::is_sorted(live)) std::ranges::sort(live);
  std::vector<std::string> gone;
  std::set_difference(watched_.begin(), watched_.end(), live.begin(), live.end(), std::back_inserter(gone));
  const Instant began = instant_now();
  for (auto id = gone.begin(); id != gone.end() && instant_now() - began < kLongestLookAtEnds; ++id)
    look_at_progress(client, settings, *id);
}

/// A job that is not among the unfinished may also be newer than that list.
void OwnerNotices::look_at_progress(Client& client, const NotifySettings& settings, const std::string& id) {
  const auto job = client.ask_for<Progress>(ProgressRequest{id});
  if (!job && job.error().fault != Fault::kNotFound) throw Failure{job.error()};
  if (job && !settings.command.empty()) {
    ToldSoFar told = told_of(id);
    const std::vector<DueNotice> due = notices_of_ends(settings, *job, told);
    post(id, due, std::move(told));
  }
  if (job && !job->is_over()) return;
  ::unlink((watched_folder_ + "/" + id).c_str());
  std::erase(watched_, id);
  unsaved_.erase(id);
}

void OwnerNotices::look_at_running(Client& client, const NotifySettings& settings) {
  const bool wants_findings = settings.on.contains(NoticeEvent::kHang) || settings.on.contains(NoticeEvent::kWarning);
  if (watched_.empty() || settings.command.empty() || !(wants_findings || settings.each_task)) return;
  if (last_look_at_running_ && instant_now() - *last_look_at_running_ < kBetweenLooksAtFindings) return;
  last_look_at_running_ = instant_now();
  // The daemon's name for this user is the one that its lists go by.
  if (!user_) user_ = client.ask_for<JobReport>(ReportRequest{{.id = watched_.front()}}).or_throw().user;
  const JobsRequest request{{.user = user_, .states = {JobState::kRunning}},
                            {"jobs", "id", "findings", "code", "severity"}};
  // An array whose last running task has just ended is among those of the look before.
  std::set<std::string> arrays = std::exchange(running_arrays_, {});
  for (const JobReport& job : client.ask_for<JobList>(request).or_throw().jobs) {
    const std::string id = whole_id(job.id);
    if (!is_watched(id)) continue;
    if (settings.each_task && id != job.id) running_arrays_.insert(id);
    ToldSoFar told = told_of(id);
    const std::vector<DueNotice> due = notices_of_findings(settings, job, told);
    post(id, due, std::move(told));
  }
  arrays.insert(running_arrays_.begin(), running_arrays_.end());
  for (const std::string& id : arrays) {
    if (is_watched(id)) look_at_progress(client, settings, id);
  }
}

/// The notices come first, so that a crash in between repeats one rather than loses it.
void OwnerNotices::post(const std::string& id, std::span<const DueNotice> due, ToldSoFar told) {
  if (due.empty()) return;
  for (const DueNotice& notice : due) post_notice(outbox_, notice).or_throw();
  if (replace_file(watched_folder_ + "/" + id, to_json(told), 0600)) {
    unsaved_.erase(id);
  } else {
    unsaved_[id] = std::move(told);
  }
}

ToldSoFar OwnerNotices::told_of(const std::string& id) const {
  if (const auto found = unsaved_.find(id); found != unsaved_.end()) return found->second;
  const std::string text = read_file(watched_folder_ + "/" + id).value_or("");
  try {
    return text.empty() ? ToldSoFar{} : from_json<ToldSoFar>(text);
  } catch (const Failure&) {
    return {};
  }
}

bool OwnerNotices::keep_sending() {
  if (sender_ && !reap_if_ended(*sender_)) return true;
  sender_.reset();
  if (posted_notices(outbox_).empty()) return false;
  // The sender would only say the same at every look.
  if (!check_notify_settings()) return true;
  const auto sender = start_child({.arguments = {"gpuyard", "internal-notify", outbox_}});
  if (sender) {
    sender_ = *sender;
  } else {
    say("notices are held back: {}", sender.error().message);
  }
  return true;
}

}  // namespace gpuyard
