#pragma once

#include "history/database.h"
#include "model/job.h"

namespace gpuyard {

/// The table "profiles". A job's profile is its chunks, in the order of their rowid.
class ProfileStore {
 public:
  explicit ProfileStore(Database& database) : database_(database) {}

  /// What is stored of the job, followed by `newer`, within the bounds.
  Profile read(JobKey job, std::span<const Profile> newer = {});
  /// Appending keeps writes small. The chunks are merged only once there are many.
  void append(JobKey job, std::span<const Profile> newer);
  void replace(JobKey job, const Profile& profile);

 private:
  void insert(JobKey job, const Profile& profile);

  Database& database_;
};

/// Throws Damage.
Profile decode_profile(std::string_view chunk);

}  // namespace gpuyard
