#include "history/spares.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "history/job_detail.h"
#include "model/tasks.h"

namespace gpuyard {
namespace {

struct Spare {
  JobUpdate update;
  std::string detail;
};

void describe(Json& json, Spare& spare) {
  Job& job = spare.update.job;
  json("key", job.key);
  json("id", job.id);
  json("node", job.node);
  json("name", job.name);
  json("uid", job.uid);
  json("user", job.user);
  json("partition", job.partition);
  json("start", job.start);
  json("detail", spare.detail);
  json("resume_state", spare.update.resume_state);
}

std::int64_t number_in(std::string_view id) { return parse_submitted_id(id).value_or(SubmittedId{}).number; }

std::string booking_of(const Job& job) {
  std::string text = fmt::format("{}", job.until ? to_epoch(*job.until) : 0);
  for (const JobGpu& gpu : job.gpus) text += fmt::format(" {} {}", gpu.holds.size(), gpu.held());
  return text;
}

}  // namespace

Spares::Spares(std::string folder) : folder_(std::move(folder)) {
  (void)make_folder(folder_, 0700);
  for (const std::string& name : list_folder(folder_)) last_number_ = std::max(last_number_, number_in(name));
}

std::string Spares::path_of(std::int64_t number) const { return fmt::format("{}/e{}", folder_, number); }

void Spares::follow(const JobUpdate& update) {
  const Job& job = update.job;
  const std::int64_t number = number_in(job.id);
  if (job.kind != JobKind::kEnvironment || number == 0) return;
  if (number > last_number_) {
    const std::string last = path_of(std::exchange(last_number_, number));
    if (struct stat file{}; ::stat(last.c_str(), &file) == 0 && file.st_size == 0) ::unlink(last.c_str());
  }
  const std::string path = folder_ + "/" + job.id;
  if (job.end) {
    // An array that is cancelled ends thousands of tasks that never had a spare.
    if (written_.erase(job.id) == 0 && job.never_started() && job.array) return;
    // The newest stays, empty, so that its id is never used again.
    if (number == last_number_) open_file(path_of(number), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (number != last_number_ || job.array) ::unlink(path.c_str());
    return;
  }
  const std::string booking = booking_of(job);
  if (written_[job.id] == booking) return;
  const UniqueFd file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  const Spare spare{{.job = job, .resume_state = update.resume_state}, encode_detail(job)};
  if (file && write_all(file.get(), to_json(spare, Json::Times::kExact))) written_[job.id] = booking;
}

void Spares::outdate(const Job& job) { written_.erase(job.id); }

std::vector<JobUpdate> Spares::read() const {
  std::vector<JobUpdate> found;
  for (const std::string& name : list_folder(folder_)) {
    try {
      const JsonDocument text{read_file(folder_ + "/" + name).value_or("")};
      auto spare = text.as(Spare{{decode_detail(text.as<Spare>().detail)}});
      spare.update.job.cluster = spare.update.job.node;
      found.push_back(std::move(spare.update));
    } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): it has ended, or a crash cut it short.
    }
  }
  return found;
}

}  // namespace gpuyard
