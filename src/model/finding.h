#pragma once

#include "base/json.h"

namespace gpuyard {

enum class Severity { kGood, kNote, kWarning, kCritical };

constexpr auto names(Severity /*unused*/) {
  return std::to_array<Named<Severity>>({{Severity::kGood, "good"},
                                         {Severity::kNote, "note"},
                                         {Severity::kWarning, "warning"},
                                         {Severity::kCritical, "critical"}});
}

/// A function of the user's, with the line at which it was most often.
struct CodePlace {
  std::string file;
  int line = 0;
  std::string function;
  double share = 0;  // Of the time of the threads that the finding is about, from 0 to 1.
  bool operator==(const CodePlace&) const = default;
};

/// What only a job's owner and root are told of a finding.
struct OwnersPart {
  std::string evidence;
  std::vector<CodePlace> where;
  bool operator==(const OwnersPart&) const = default;
};

/// docs/reference/findings.md explains the codes.
struct Finding {
  std::string code;
  Severity severity = Severity::kNote;
  std::string title;  // A few words, the same for every finding of this code.
  std::string evidence;
  std::string advice;  // What can be pasted stands between backticks.
  std::optional<WallTime> from;
  std::optional<WallTime> to;
  std::vector<int> gpus;            // Places in the job's list of GPUs. Empty: the job as a whole.
  std::optional<double> gpu_hours;  // At stake.
  std::vector<CodePlace> where;     // Empty until `reveal`.
  OwnersPart for_owner;             // A finding's JSON leaves it out, so that no path can show it by mistake.

  void reveal() {
    if (!for_owner.evidence.empty()) evidence += " " + for_owner.evidence;
    where = std::exchange(for_owner, {}).where;
  }

  bool operator==(const Finding&) const = default;
};

/// A stretch of a GPU job.
struct Phase {
  enum class Kind { kStartUp, kWork, kPause, kIdleTail };

  Kind kind = Kind::kWork;
  WallTime from;
  WallTime to;
};

constexpr auto names(Phase::Kind /*unused*/) {
  return std::to_array<Named<Phase::Kind>>({{Phase::Kind::kStartUp, "start-up"},
                                            {Phase::Kind::kWork, "work"},
                                            {Phase::Kind::kPause, "pause"},
                                            {Phase::Kind::kIdleTail, "idle-tail"}});
}

// These names are stored too.
inline void describe(Json& json, CodePlace& place) {
  json("file", place.file);
  json("line", place.line);
  json("function", place.function);
  json("share", place.share);
}

inline void describe(Json& json, OwnersPart& part) {
  json("evidence", part.evidence);
  json("where", part.where);
}

inline void describe(Json& json, Finding& finding) {
  json("code", finding.code);
  json("severity", finding.severity);
  json("title", finding.title);
  json("evidence", finding.evidence);
  json("advice", finding.advice);
  json("from", finding.from);
  json("to", finding.to);
  json("gpus", finding.gpus);
  json("gpu_hours", finding.gpu_hours);
  json.unless_default("where", finding.where);
}

}  // namespace gpuyard
