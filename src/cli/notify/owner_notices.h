#pragma once

#include <map>

#include "api/client.h"
#include "cli/notify/due_notices.h"

// A user's runner tells them of their jobs. `folder` is the runner's own, where each watched job has a small file.

namespace gpuyard {

/// The mistake in the user's `[notify]`, if there is one.
Result<> check_notify_settings();
/// False if the user has no `[notify]`. Otherwise the caller must see to it that a runner is there.
Result<bool> watch_for_notices(const std::string& folder, const std::string& job_id);

class OwnerNotices {
 public:
  explicit OwnerNotices(std::string folder)
      : watched_folder_(folder + "/watched"), outbox_(std::move(folder) + "/notices") {}

  /// Has the notices sent that are due, and waits for none. `unfinished` has the user's jobs and arrays that wait or
  /// run. False once nothing is watched or left to send.
  bool look(Client& client, std::span<const std::string> unfinished);

 private:
  // Those that ask the daemon throw Failure, and the next look tries again.
  void list_watched();
  void look_at_ended(Client& client, const NotifySettings& settings, std::span<const std::string> unfinished);
  void look_at_running(Client& client, const NotifySettings& settings);
  void look_at_progress(Client& client, const NotifySettings& settings, const std::string& id);
  void post(const std::string& id, std::span<const DueNotice> due, ToldSoFar told);
  [[nodiscard]] ToldSoFar told_of(const std::string& id) const;
  [[nodiscard]] bool is_watched(const std::string& id) const { return std::ranges::binary_search(watched_, id); }
  /// False if nothing is left to send.
  bool keep_sending();

  std::string watched_folder_;
  std::string outbox_;
  std::vector<std::string> watched_;          // Sorted.
  std::optional<WallTime> listed_change_;     // When the folder had last changed, as of that list.
  std::map<std::string, ToldSoFar> unsaved_;  // A full disk must not repeat a notice at every look.
  std::set<std::string> running_arrays_;
  std::optional<std::string> user_;
  std::optional<Instant> last_look_at_running_;
  std::optional<Pid> sender_;
  std::string last_problem_;
};

}  // namespace gpuyard
