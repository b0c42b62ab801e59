#pragma once

#include "api/client.h"
#include "api/submit_messages.h"
#include "base/raw_text.h"
#include "cli/submit/process_settings.h"

namespace gpuyard {

/// All that it takes to start a submitted job. Only its owner can read it.
struct JobRecipe {
  SubmitRequest request;
  std::vector<RawText> command;
  std::vector<RawText> variables;  // `NAME=value`
  RawText directory;
  ProcessSettings settings;
  std::optional<RawText> log;  // An absolute path, in place of the job's own log.
};

/// Puts the task's number where `text` has `{task}`. Outside an array, it changes nothing.
std::string with_task(std::string text, std::string_view job_id);

/// The folder in which a user keeps what they have submitted to one daemon: a subfolder for each token, with the recipe
/// and the logs.
class JobFolders {
 public:
  explicit JobFolders(const Locations& daemon);

  [[nodiscard]] const std::string& path() const { return path_; }
  Result<> create() const;
  /// Gives the recipe a new token, and has it on disk when it returns.
  Result<> save(JobRecipe& recipe) const;
  [[nodiscard]] Result<JobRecipe> load(const std::string& token) const;
  /// Whether a log could be written now. Only trying tells, since a quota may be in the way.
  [[nodiscard]] bool has_room() const;
  void note_id(const std::string& token, const std::string& id) const;
  void remove(const std::string& token) const;
  /// Removes the folders of the jobs that the daemon's history has pruned. Those that never got an id go too, unless
  /// something waits.
  void prune(Client& client, bool something_waits) const;

  /// It exists from the job's start on. It is a link if the user chose another file.
  [[nodiscard]] std::string log_path(const std::string& token, const std::string& id) const;
  /// It exists while a StartGate is shut.
  [[nodiscard]] std::string gate_path(const std::string& token) const { return folder_of(token) + "/gate"; }

 private:
  [[nodiscard]] std::string folder_of(const std::string& token) const { return path_ + "/jobs/" + token; }

  std::string path_;
};

/// Has a new entry of this folder outlast a power cut.
bool sync_folder(const std::string& path);

}  // namespace gpuyard
