#pragma once

#include "node/environments/environments.h"
#include "node/wall/wall_keeper.h"

namespace gpuyard {

/// The one path by which a booking changes: apply, save, and undo if the save fails.
///
/// The changes of one step share a save, and no other is applied until that has come back. So nothing is ever planned
/// on a change that may yet be undone by a save other than its own, and undoing them in reverse order is exact.
class BookingCommit {
 public:
  static constexpr const char* kLastIdSetting = "last_environment";

  BookingCommit(Host& host, const Users& users, Environments& environments, JobKeeper& keeper, WallKeeper& wall,
                std::int64_t last_environment, EventLoop::Task wake)
      : host_(host),
        users_(users),
        environments_(environments),
        keeper_(keeper),
        wall_(wall),
        last_environment_(last_environment),
        wake_(std::move(wake)) {}

  /// Whether a save has yet to be concluded. No change may be added meanwhile.
  [[nodiscard]] bool is_saving() const { return saving_; }
  /// For a submitted job, whose record must save it under kLastIdSetting.
  std::int64_t new_number() { return ++last_environment_; }
  /// Claims the GPUs that the change adds. False if another daemon has been quicker.
  bool claim(const BookingChange& change);
  /// Applies the change, as part of the next save.
  JobKey add(const BookingChange& change, const Snapshot& snapshot);
  /// Starts the save, if any change has been added.
  void save();
  /// Once the save has come back: undoes the changes if it failed, and returns how it went.
  std::optional<Result<>> conclude(const Snapshot& snapshot);

  /// Applies a change that only gives something up, for a rule or a time limit. It stands whatever the disk does, and
  /// is saved before any later booking. Does nothing if the job has ended.
  void impose(const BookingChange& change, const Snapshot& snapshot);
  /// Makes this daemon's claims and the wall match its bookings. Call it before any of them is acknowledged.
  void publish(const Snapshot& snapshot);

 private:
  void renew_claims();
  JobKey create(const NewEnvironment& wanted, const Snapshot& snapshot);
  void displace_others(JobKey job, const BookingChange& change);

  Host& host_;
  const Users& users_;
  Environments& environments_;
  JobKeeper& keeper_;
  WallKeeper& wall_;
  std::int64_t last_environment_;  // The 17 of `e17`.
  EventLoop::Task wake_;

  std::vector<std::pair<Environments::Undo, BookingChange>> applied_;
  std::vector<History::Rebooking> unsaved_;
  std::vector<BookingChange> imposed_;  // During the save.
  bool saving_ = false;
  std::optional<Result<>> outcome_;
  std::optional<bool> last_save_succeeded_;
};

}  // namespace gpuyard
