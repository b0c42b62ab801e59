#include <gmock/gmock.h>

#include "cli/notify/due_notices.h"
#include "cli/notify/logout_warning.h"
#include "temporary_folder.h"

namespace gpuyard {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;

NotifySettings notifying(const std::string& more = "") {
  return parse_notify_settings("[web]\nprivate = true\n[notify]\ncommand = 'true'\n" + more).or_throw();
}

std::vector<DueNotice> due_at_the_end(const NotifySettings& settings, JobState state) {
  ToldSoFar told;
  return notices_of_ends(settings, {.id = "e1", .state = state}, told);
}

Progress sweep_with(std::vector<TaskGroup> tasks) {
  return {.id = "e1", .state = state_of_array(tasks), .tasks = std::move(tasks)};
}

JobReport running_with(std::string id, std::string code, Severity severity = Severity::kWarning) {
  return {.id = std::move(id), .findings = {{.code = std::move(code), .severity = severity}}};
}

TEST(NotifySettings, NameTheLineAndTheRemedyOfAMistake) {
  EXPECT_THAT(parse_notify_settings("[notify]\n")->command, IsEmpty());
  EXPECT_THAT(parse_notify_settings("[notify]\non = 'end'").error().message, HasSubstr("has no command"));
  EXPECT_THAT(parse_notify_settings("[notify]\non = ['crash']").error().message,
              HasSubstr("line 2: [notify] on takes"));
  EXPECT_THAT(parse_notify_settings("[notify]\ncomand = 'x'").error().message, HasSubstr("not 'comand'"));
  EXPECT_THAT(parse_notify_settings("[notify]\ncommand = ['a', 'b']").error().message, HasSubstr("one line for sh"));
  EXPECT_THAT(parse_notify_settings("[notify]\neach_task = 3").error().message, HasSubstr("true or false"));
  EXPECT_THAT(parse_notify_settings("notify = 'x'").error().message, HasSubstr("is a table"));
}

TEST(Notices, AnEndGivesOneWhateverItsKind) {
  const DueNotice end{"e1", NoticeEvent::kEnd};
  EXPECT_THAT(due_at_the_end(notifying(), JobState::kRunning), IsEmpty());
  EXPECT_THAT(due_at_the_end(notifying(), JobState::kSucceeded), ElementsAre(end));
  EXPECT_THAT(due_at_the_end(notifying(), JobState::kTimeout), ElementsAre(DueNotice{"e1", NoticeEvent::kFail}));
  EXPECT_THAT(due_at_the_end(notifying("on = 'end'"), JobState::kFailed), ElementsAre(end));
  EXPECT_THAT(due_at_the_end(notifying("on = 'fail'"), JobState::kSucceeded), IsEmpty());
  EXPECT_THAT(due_at_the_end(notifying("on = 'fail'"), JobState::kCancelled), IsEmpty());
}

TEST(Notices, AnArrayWithFailuresGivesOneWhenItHasEnded) {
  ToldSoFar told;
  EXPECT_THAT(notices_of_ends(notifying(), sweep_with({{JobState::kRunning, {3}}, {JobState::kFailed, {1, 2}}}), told),
              IsEmpty());
  EXPECT_THAT(
      notices_of_ends(notifying(), sweep_with({{JobState::kFailed, {1, 2}}, {JobState::kCancelled, {3}}}), told),
      ElementsAre(DueNotice{"e1", NoticeEvent::kFail}));
}

TEST(Notices, EachTaskIsToldOnceAndTheCancelledOnesTogether) {
  const NotifySettings each = notifying("each_task = true");
  ToldSoFar told;
  EXPECT_THAT(notices_of_ends(each, sweep_with({{JobState::kWaiting, {1, 3, 4}}, {JobState::kFailed, {2}}}), told),
              ElementsAre(DueNotice{"e1_2", NoticeEvent::kFail}));
  told = from_json<ToldSoFar>(to_json(told));
  const Progress ended =
      sweep_with({{JobState::kSucceeded, {1}}, {JobState::kFailed, {2}}, {JobState::kCancelled, {3, 4}}});
  EXPECT_THAT(notices_of_ends(each, ended, told),
              ElementsAre(DueNotice{"e1_1", NoticeEvent::kEnd}, DueNotice{"e1", NoticeEvent::kEnd}));
}

TEST(Notices, OnlyTheFirstWarningAndTheFirstHangOfAnArrayAreTold) {
  ToldSoFar told;
  const auto due = [&](const JobReport& task) { return notices_of_findings(notifying(), task, told); };
  EXPECT_THAT(due(running_with("e1_1", "gpu-low", Severity::kNote)), IsEmpty());
  EXPECT_THAT(due(running_with("e1_2", "hung")), ElementsAre(DueNotice{"e1_2", NoticeEvent::kHang}));
  EXPECT_THAT(due(running_with("e1_3", "hung")), IsEmpty());
  EXPECT_THAT(due(running_with("e1_1", "gpu-unused", Severity::kCritical)),
              ElementsAre(DueNotice{"e1_1", NoticeEvent::kWarning}));
  EXPECT_THAT(due(running_with("e1_4", "stalled")), IsEmpty());
  const NotifySettings each = notifying("each_task = true");
  EXPECT_THAT(notices_of_findings(each, running_with("e1_2", "hung"), told), IsEmpty());
  EXPECT_THAT(notices_of_findings(each, running_with("e1_3", "hung"), told),
              ElementsAre(DueNotice{"e1_3", NoticeEvent::kHang}));
}

TEST(Notices, ASubjectIsOneLine) {
  const JobReport job{
      .id = "e1", .name = "a\nBcc: x", .nodes = {"g1"}, .state = JobState::kFailed, .outcome = "exit 1"};
  EXPECT_EQ(notice_subject(NoticeEvent::kFail, job), "job e1 (a\\x0aBcc: x) on g1 failed: exit 1");
}

constexpr const char* kInASession = "0::/user.slice/user-1000.slice/session-4.scope\n";

bool is_warned_in_a_session(std::vector<std::string> files, const char* user = "ada") {
  return logout_warning({.cgroups = kInASession, .user = user, .logind_files = std::move(files)}).has_value();
}

TEST(LogoutWarning, FollowsLogindsRulesInASession) {
  EXPECT_FALSE(is_warned_in_a_session({"[Login]\n#KillUserProcesses=no\n"}));
  EXPECT_TRUE(is_warned_in_a_session({"[Login]\n#KillUserProcesses=yes\n"}));
  EXPECT_FALSE(is_warned_in_a_session({"KillUserProcesses=yes", "KillUserProcesses = no\n#KillUserProcesses=yes"}));
  EXPECT_FALSE(is_warned_in_a_session({"KillUserProcesses=yes"}, "root"));
  EXPECT_FALSE(is_warned_in_a_session({"KillUserProcesses=yes\nKillExcludeUsers=ben ada"}));
  EXPECT_TRUE(is_warned_in_a_session({"KillUserProcesses=yes\nKillExcludeUsers=ada", "KillExcludeUsers="}));
  EXPECT_TRUE(is_warned_in_a_session({"KillUserProcesses=no\nKillOnlyUsers=ada"}));
  EXPECT_FALSE(is_warned_in_a_session({"KillUserProcesses=yes\nKillOnlyUsers=ben"}));
}

TEST(LogoutWarning, LingeringHelpsOnlyUnderTheUsersManager) {
  const std::vector<std::string> killing{"KillUserProcesses=yes"};
  const std::string in_a_scope =
      "4:memory:/\n1:name=systemd:/user.slice/user-1.slice/user@1.service/app.slice/a.scope\n";
  EXPECT_THAT(logout_warning({kInASession, "ada", true, killing}), Optional(HasSubstr("systemd-run --user --scope")));
  EXPECT_THAT(logout_warning({in_a_scope, "ada", false, {}}), Optional(HasSubstr("loginctl enable-linger")));
  EXPECT_EQ(logout_warning({in_a_scope, "ada", true, killing}), std::nullopt);
  EXPECT_EQ(logout_warning({"0::/system.slice/cron.service\n", "ada", false, killing}), std::nullopt);
}

TEST(LogoutWarning, DropInsCountByNameAndEtcHidesTheOthers) {
  const TemporaryFolder root;
  root.write("usr/lib/systemd/logind.conf", "main");
  root.write("usr/lib/systemd/logind.conf.d/20-a.conf", "hidden");
  root.write("etc/systemd/logind.conf.d/20-a.conf", "second");
  root.write("run/systemd/logind.conf.d/10-b.conf", "first");
  root.write("etc/systemd/logind.conf.d/30-c.conf.old", "no drop-in");
  EXPECT_THAT(read_logind_files(root.path()), ElementsAre("main", "first", "second"));
}

}  // namespace
}  // namespace gpuyard
