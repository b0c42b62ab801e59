#pragma once

#include "model/slurm.h"

namespace gpuyard {

/// What the last Prolog was told of slurmd, which the daemon may not find by itself.
struct SlurmdRecord {
  std::string conf;
  std::string node;
  bool operator==(const SlurmdRecord&) const = default;
};

/// The folder beside the socket in which the Prolog leaves a file for each job. A file needs no daemon, so the Prolog
/// never waits, and a daemon that starts in the middle of a job still learns whose it is. Only root's files count.
class PrologRecords {
 public:
  explicit PrologRecords(const std::string& socket);

  Result<> write(const PrologRecord& record) const;
  [[nodiscard]] std::optional<PrologRecord> read(const std::string& id) const;
  [[nodiscard]] std::optional<PrologRecord> find_sluid(std::string_view sluid) const;
  void remove(const std::string& id) const;
  /// Whether a Prolog has run on this node since it booted.
  [[nodiscard]] bool in_use() const;

  Result<> write(const SlurmdRecord& record) const;
  [[nodiscard]] std::optional<SlurmdRecord> slurmd() const;

 private:
  std::string socket_;
  std::string folder_;
};

/// The same for the Epilog, whose files stay until a daemon has saved what they say.
class EpilogRecords {
 public:
  explicit EpilogRecords(const std::string& socket);

  /// Gives the file's name. If no daemon comes for thousands of jobs, the oldest make room.
  [[nodiscard]] Result<std::string> write(const EpilogRecord& record) const;
  /// Oldest first.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] std::optional<EpilogRecord> read(const std::string& name) const;
  void remove(const std::string& name) const;

 private:
  std::string socket_;
  std::string folder_;
};

}  // namespace gpuyard
