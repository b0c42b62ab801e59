#include "jobs/slurm_gpus.h"

#include "base/text.h"
#include "jobs/gres_mapping.h"

namespace gpuyard {
namespace {

using Grant = SlurmJob::Grant;
using Scene = SlurmGpus::Scene;

std::optional<std::size_t> index_in(const Grant& grant) { return to_number<std::uint8_t>(grant.entry); }

std::string title_of(const std::string& uuid, Scene scene) {
  const Gpu* gpu = uuid.empty() ? nullptr : find_gpu(scene.snapshot.driver->gpus, uuid);
  return gpu == nullptr ? "no known GPU" : gpu_title(gpu->identity);
}

/// Whether another job's list has this GPU, in a way that `matches`.
bool another_has(const SlurmJob& job, const std::string& uuid, Scene scene, auto matches) {
  return std::ranges::any_of(scene.jobs, [&](SlurmJob* other) {
    const Grant* grant = other == &job ? nullptr : other->grant_of(uuid);
    return grant != nullptr && !grant->entry.empty() && matches(*other, *grant);
  });
}

/// Two guesses that happen to meet on a GPU do not show that Slurm gave it twice.
void mark_if_given_twice(SlurmJob& job, const Grant& grant, Scene scene) {
  if (grant.entry.empty() || job.has_shard()) job.live().share(grant.uuid);
  for (SlurmJob* other : grant.entry.empty() ? std::span<SlurmJob* const>{} : scene.jobs) {
    const Grant* theirs = other == &job || !other->state().record ? nullptr : other->grant_of(grant.uuid);
    if (theirs == nullptr || theirs->entry != grant.entry) continue;
    job.live().share(grant.uuid);
    if (job.state().record) other->live().share(grant.uuid);
  }
}

void charge_grants(SlurmJob& job, Scene scene) {
  job.hold_granted(scene.snapshot);
  for (const Grant& grant : job.state().grants) {
    if (!grant.uuid.empty()) mark_if_given_twice(job, grant, scene);
  }
}

void note_change(SlurmJob& job, const Grant& grant, const std::string& before, std::string_view reason, Scene scene) {
  job.live().job().note(job.live().time_at(scene.snapshot.now), kGpuMappingEvent,
                        fmt::format("Slurm's GPU {} was taken for {}, but {}, so the job is charged {}", grant.entry,
                                    title_of(before, scene), reason, title_of(grant.uuid, scene)));
}

}  // namespace

void SlurmGpus::set_numbering(const GpuNumbering& numbering) {
  if (std::exchange(numbering_, numbering) == numbering) return;
  corrections_.clear();
  order_.clear();
  for (const GpuNumbering::Entry& entry : numbering.gpus) order_.push_back(entry.uuid);
}

std::vector<GpuCorrection> SlurmGpus::corrections() const {
  std::vector<GpuCorrection> all;
  all.reserve(corrections_.size());
  for (const auto& [index, correction] : corrections_) all.push_back(correction);
  return all;
}

Confinement SlurmGpus::confinement_of(const SlurmJob& job) const {
  const auto& closed = job.state().closed;
  if (!closed) return numbering_.confinement;
  return closed->empty() ? Confinement::kOpen : Confinement::kConfined;
}

/// A job without a Prolog can make up its list, but not the kernel's leave to open a GPU.
bool SlurmGpus::speaks_for_others(const SlurmJob& job) const {
  return job.state().record || (confinement_of(job) == Confinement::kConfined && !job.has_shard());
}

void SlurmGpus::give_listed(SlurmJob& job, Scene scene) {
  const std::string list = job.gpu_list().value_or("");
  const std::vector<std::string_view> entries = split(list, ',');
  if (entries.empty()) return;
  std::vector<Grant>& grants = job.state().grants;
  const auto is_listed = [&](const Grant& grant) { return std::ranges::count(entries, grant.entry) > 0; };
  // The Prolog's list can come after the job's own.
  if (std::ranges::none_of(grants, is_listed)) grants.clear();
  std::erase_if(grants, [&](const Grant& grant) { return !grant.entry.empty() && !is_listed(grant); });
  const std::vector<std::string_view> uuids =
      split(job.state().record ? std::string_view{job.state().record->visible_gpus} : "", ',');
  for (std::size_t at = 0; at < entries.size(); ++at) {
    auto grant = std::ranges::find(grants, entries[at], &Grant::entry);
    if (grant == grants.end()) grant = grants.insert(grant, {.entry = std::string{entries[at]}});
    if (!grant->uuid.empty()) continue;
    const Gpu* named = gpu_named_by_slurm(at < uuids.size() ? uuids[at] : entries[at], scene.snapshot.driver->gpus);
    if (named == nullptr || job.grant_of(named->identity.uuid) != nullptr) continue;
    *grant = {grant->entry, named->identity.uuid, true};
    if (job.state().record) teach(*grant, "Slurm gave a job its UUID", scene);
  }
  for (Grant& grant : grants) {
    if (grant.uuid.empty()) guess(job, grant, scene);
  }
  rule_out_closed(job, scene);
  charge_grants(job, scene);
}

void SlurmGpus::guess(SlurmJob& job, Grant& grant, Scene scene) const {
  const auto index = index_in(grant);
  if (!index || *index >= order_.size()) return;
  const std::string& uuid = order_[*index];
  const bool is_anothers = !job.has_shard() && another_has(job, uuid, scene, [&](SlurmJob& other, const Grant& theirs) {
    return theirs.confirmed && theirs.entry != grant.entry && speaks_for_others(other);
  });
  if (!is_anothers && job.grant_of(uuid) == nullptr && !job.is_closed(uuid)) grant.uuid = uuid;
}

void SlurmGpus::learn_closed(SlurmJob& job, std::vector<std::string> closed, Scene scene) {
  job.state().closed = std::move(closed);
  rule_out_closed(job, scene);
  charge_grants(job, scene);
}

/// A GPU that gres.conf leaves out is open to every job, so being open proves less than being closed.
void SlurmGpus::rule_out_closed(SlurmJob& job, Scene scene) {
  if (!job.state().closed || job.state().closed->empty()) return;
  std::vector<const Gpu*> spare;
  for (const Gpu& gpu : scene.snapshot.driver->gpus) {
    const std::string& uuid = gpu.identity.uuid;
    if (!uuid.empty() && !gpu.identity.partitioned && !job.is_closed(uuid) && job.grant_of(uuid) == nullptr)
      spare.push_back(&gpu);
  }
  const auto is_unmanaged = [&](const Gpu* gpu) { return !is_slurms(gpu->identity.uuid); };
  const auto lacks_gpu = [&](const Grant& grant) { return grant.uuid.empty() || job.is_closed(grant.uuid); };
  std::vector<Grant>& grants = job.state().grants;
  const auto lacking = std::ranges::count_if(grants, lacks_gpu);
  if (std::ssize(spare) > lacking) std::erase_if(spare, is_unmanaged);
  const bool is_exact = std::ssize(spare) == lacking;
  for (Grant& grant : grants) {
    if (!lacks_gpu(grant)) {
      grant.confirmed |= is_exact;
    } else if (is_exact) {
      correct(job, grant, *spare.front(), "its cgroup may open", scene);
      spare.erase(spare.begin());
    } else if (!grant.uuid.empty()) {
      const std::string before = std::exchange(grant, {grant.entry}).uuid;
      note_change(job, grant, before, "its cgroup may not open that", scene);
      remarks_.push_back(fmt::format("job {}: {}", job.job().id, job.job().events.back().text));
    }
  }
}

void SlurmGpus::learn_use(SlurmJob& job, std::span<const Gpu* const> used, Scene scene) {
  for (const Gpu* gpu : used) {
    if (Grant* grant = job.grant_of(gpu->identity.uuid)) grant->confirmed = true;
  }
  for (const Gpu* gpu : used) {
    const std::string& uuid = gpu->identity.uuid;
    if (!gpu->identity.partitioned && job.grant_of(uuid) == nullptr && !job.is_closed(uuid))
      learn_new_use(job, *gpu, scene);
  }
}

void SlurmGpus::learn_new_use(SlurmJob& job, const Gpu& gpu, Scene scene) {
  const std::string& uuid = gpu.identity.uuid;
  const bool is_confined = confinement_of(job) == Confinement::kConfined;
  const bool has_list = !job.gpu_list().value_or("").empty();
  if (Grant* grant = grant_to_give_up(job, gpu, scene)) {
    correct(job, *grant, gpu, "its processes are on", scene);
    return charge_grants(job, scene);
  }
  // Without a Prolog or a script, the list is that of one step.
  if (has_list && (job.state().record || job.state().has_script)) return;
  if (!is_confined) {
    if (!has_list && job.state().record && numbering_.doubts.empty() && is_slurms(uuid)) return;
    if (another_has(job, uuid, scene, [](SlurmJob& other, const Grant& /*theirs*/) { return !other.has_shard(); }))
      return;
  }
  job.state().grants.push_back({.uuid = uuid, .confirmed = true});
  charge_grants(job, scene);
}

/// The guess that this GPU should replace, if the job can have been given it.
Grant* SlurmGpus::grant_to_give_up(SlurmJob& job, const Gpu& gpu, Scene scene) const {
  std::vector<Grant>& grants = job.state().grants;
  const std::vector<Gpu>& gpus = scene.snapshot.driver->gpus;
  const auto cuda_finds = [&](const Gpu* some) {
    return some != nullptr && std::ranges::any_of(grants, [&](const Grant& grant) {
             const auto index = index_in(grant);
             return index && cuda_may_number(*index, *some, gpus);
           });
  };
  // Where nothing confines a job, Slurm passes on its own indices, and CUDA reads them in its own order.
  const bool is_open = confinement_of(job) == Confinement::kOpen;
  const bool may_be_given = is_open ? cuda_finds(&gpu) : is_slurms(gpu.identity.uuid) || !numbering_.doubts.empty();
  Grant* chosen = nullptr;
  for (Grant& grant : grants) {
    const bool is_anothers = another_has(job, gpu.identity.uuid, scene, [&](SlurmJob& other, const Grant& theirs) {
      return theirs.confirmed && theirs.entry != grant.entry && speaks_for_others(other);
    });
    if (grant.confirmed || is_anothers) continue;
    if (grant.uuid.empty() && (may_be_given || !is_open)) return &grant;
    if (may_be_given && (chosen == nullptr || (is_open && cuda_finds(find_gpu(gpus, chosen->uuid))))) chosen = &grant;
  }
  return chosen;
}

void SlurmGpus::correct(SlurmJob& job, Grant& grant, const Gpu& gpu, std::string_view evidence, Scene scene) {
  const std::string before = std::exchange(grant, {grant.entry, gpu.identity.uuid, true}).uuid;
  note_change(job, grant, before, fmt::format("{} {}", evidence, gpu_title(gpu.identity)), scene);
  remarks_.push_back(fmt::format("job {}: {}", job.job().id, job.job().events.back().text));
  if (job.state().record)
    teach(grant, fmt::format("a job was given that index, and {} {}", evidence, gpu_title(gpu.identity)), scene);
  if (speaks_for_others(job)) correct_others(job, grant, before, scene);
}

/// A job that was guessed to have the same GPU takes the one that has become free, and one with the same index follows.
void SlurmGpus::correct_others(const SlurmJob& job, const Grant& grant, const std::string& given_up,
                               Scene scene) const {
  const bool is_trusted = job.state().record.has_value();
  for (SlurmJob* other : scene.jobs) {
    for (Grant& theirs : other == &job ? std::span<Grant>{} : other->state().grants) {
      const bool same_entry = theirs.entry == grant.entry;
      if (theirs.confirmed || same_entry == (theirs.uuid == grant.uuid)) continue;
      if (!is_trusted && (same_entry || other->has_shard())) continue;
      std::string uuid = same_entry ? grant.uuid : given_up;
      if (!is_trusted || other->is_closed(uuid) || other->grant_of(uuid) != nullptr) uuid.clear();
      const std::string before = std::exchange(theirs.uuid, uuid);
      note_change(*other, theirs, before, "another job has shown that Slurm numbers them differently", scene);
      charge_grants(*other, scene);
    }
  }
}

/// So that the next job with this index starts with the right GPU, even if it never touches it.
void SlurmGpus::teach(const Grant& grant, std::string_view evidence, Scene scene) {
  const auto index = index_in(grant);
  if (!index) return;
  if (*index >= order_.size()) order_.resize(*index + 1);
  if (order_[*index] == grant.uuid) return;
  std::ranges::replace(order_, grant.uuid, std::string{order_[*index]});
  order_[*index] = grant.uuid;
  std::erase_if(corrections_, [&](const auto& entry) { return entry.second.uuid != order_[entry.first]; });
  const std::string modelled = *index < numbering_.gpus.size() ? numbering_.gpus[*index].uuid : "";
  if (modelled == grant.uuid) return;
  corrections_[*index] = {*index, grant.uuid, std::string{evidence}};
  remarks_.push_back(fmt::format("Slurm's GPU {} is {}, where its files say {}: see `gpuyard doctor`", *index,
                                 title_of(grant.uuid, scene), title_of(modelled, scene)));
}

}  // namespace gpuyard
