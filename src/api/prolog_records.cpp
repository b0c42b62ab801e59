#include "api/prolog_records.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

namespace gpuyard {

static void describe(Json& json, SlurmdRecord& record) {
  json("conf", record.conf);
  json("node", record.node);
}

namespace {

// The folder is in RAM, at a page for each.
constexpr std::size_t kMostEpilogRecords = 10000;

bool is_job_id(std::string_view id) { return to_number<std::uint32_t>(id).has_value(); }

bool is_roots_alone(const std::string& folder) {
  struct stat found{};
  return ::lstat(folder.c_str(), &found) == 0 && S_ISDIR(found.st_mode) && found.st_uid == 0 &&
         (found.st_mode & 022U) == 0;
}

Result<> write_record(const std::string& folder, const std::string& name, const std::string& text, mode_t mode) {
  if (auto made = make_folder(folder, 0755); !made) return made;
  if (!is_roots_alone(folder)) return fail(Fault::kForbidden, "{} is not root's alone", folder);
  return replace_file(folder + "/" + name, text, mode);
}

/// Slurm may hide jobs from other users, so only the daemon's account can read it. That account owns the socket.
Result<> write_job_record(const std::string& socket, const std::string& folder, const std::string& name,
                          const std::string& text) {
  if (auto written = write_record(folder, name, text, 0600); !written) return written;
  struct stat daemon{};
  if (::lstat(socket.c_str(), &daemon) != 0 || daemon.st_uid == 0) return {};
  const std::string path = folder + "/" + name;
  if (::lchown(path.c_str(), daemon.st_uid, 0) != 0) return fail_errno("cannot give {} to the daemon's account", path);
  return {};
}

template <class Record>
std::optional<Record> read_record(const std::string& folder, const std::string& name) {
  const auto text = is_roots_alone(folder) ? read_file(folder + "/" + name) : std::nullopt;
  try {
    return text ? std::optional{from_json<Record>(*text)} : std::nullopt;
  } catch (const Failure&) {
    return std::nullopt;
  }
}

}  // namespace

PrologRecords::PrologRecords(const std::string& socket) : socket_(socket), folder_(socket + ".prologs") {}

bool PrologRecords::in_use() const { return is_roots_alone(folder_); }

Result<> PrologRecords::write(const PrologRecord& record) const {
  if (!is_job_id(record.id)) return fail(Fault::kInvalid, "there is no job id");
  return write_job_record(socket_, folder_, record.id, to_json(record));
}

std::optional<PrologRecord> PrologRecords::read(const std::string& id) const {
  return is_job_id(id) ? read_record<PrologRecord>(folder_, id) : std::nullopt;
}

std::optional<PrologRecord> PrologRecords::find_sluid(std::string_view sluid) const {
  for (const std::string& id : list_folder(folder_)) {
    if (auto record = read(id); record && record->sluid == sluid) return record;
  }
  return std::nullopt;
}

void PrologRecords::remove(const std::string& id) const {
  if (is_job_id(id) && in_use()) ::unlink((folder_ + "/" + id).c_str());
}

Result<> PrologRecords::write(const SlurmdRecord& record) const {
  return slurmd() == record ? Result<>{} : write_record(folder_, "slurmd", to_json(record), 0644);
}

std::optional<SlurmdRecord> PrologRecords::slurmd() const { return read_record<SlurmdRecord>(folder_, "slurmd"); }

EpilogRecords::EpilogRecords(const std::string& socket) : socket_(socket), folder_(socket + ".epilogs") {}

Result<std::string> EpilogRecords::write(const EpilogRecord& record) const {
  if (!is_job_id(record.id)) return fail(Fault::kInvalid, "there is no job id");
  const std::vector<std::string> waiting = names();
  for (std::size_t at = 0; at + kMostEpilogRecords <= waiting.size(); ++at) remove(waiting[at]);
  std::string name = fmt::format("{:020}-{}", record.time.time_since_epoch().count(), record.id);
  if (auto written = write_job_record(socket_, folder_, name, to_json(record)); !written) return written.error();
  return name;
}

std::vector<std::string> EpilogRecords::names() const {
  std::vector<std::string> all = is_roots_alone(folder_) ? list_folder(folder_) : std::vector<std::string>{};
  // A draft has a suffix.
  std::erase_if(all, [](const std::string& name) { return name.find('.') != std::string::npos; });
  std::ranges::sort(all);
  return all;
}

std::optional<EpilogRecord> EpilogRecords::read(const std::string& name) const {
  return read_record<EpilogRecord>(folder_, name);
}

void EpilogRecords::remove(const std::string& name) const {
  if (is_roots_alone(folder_)) ::unlink((folder_ + "/" + name).c_str());
}

}  // namespace gpuyard
