#include "history/profile_store.h"

namespace gpuyard {

Profile decode_profile(std::string_view chunk) try {
  auto profile = from_json<Profile>(chunk);
  if (!profile.is_consistent()) throw Failure{{}};
  return profile;
} catch (const Failure&) {
  throw Damage{fail(Fault::kUnavailable, "a job's stored stacks are damaged")};
}

Profile ProfileStore::read(JobKey job, std::span<const Profile> newer) {
  ProfileBuilder whole;
  for (Query chunks = database_.query("SELECT chunk FROM profiles WHERE job = ? ORDER BY rowid", job);
       chunks.next_row();)
    whole.append(decode_profile(chunks.bytes(0)));
  for (const Profile& more : newer) whole.append(more);
  return whole.profile().empty() ? Profile{} : bounded(whole.profile());
}

void ProfileStore::append(JobKey job, std::span<const Profile> newer) {
  constexpr std::int64_t kMostChunks = 40;
  if (newer.empty()) return;
  if (database_.number("SELECT count(*) FROM profiles WHERE job = ?", job) >= kMostChunks)
    return replace(job, read(job, newer));
  ProfileBuilder chunk;
  for (const Profile& more : newer) chunk.append(more);
  insert(job, chunk.profile());
}

void ProfileStore::replace(JobKey job, const Profile& profile) {
  database_.run("DELETE FROM profiles WHERE job = ?", job);
  if (!profile.empty()) insert(job, profile);
}

void ProfileStore::insert(JobKey job, const Profile& profile) {
  database_.run("INSERT INTO profiles VALUES (?, ?)", job, to_json(profile, Json::Times::kExact));
}

}  // namespace gpuyard
