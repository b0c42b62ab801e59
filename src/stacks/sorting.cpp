#include "stacks/sorting.h"

#include <algorithm>
#include <bitset>

#include "base/text.h"
#include "stacks/frameworks.h"

namespace gpuyard {
namespace {

constexpr std::size_t kMostFramesKept = 96;
constexpr FramePattern kProcessStart{"multiprocessing/process.py", "_bootstrap"};
constexpr std::string_view kStandardLibrary = "python";

/// Where a file comes from.
struct Origin {
  std::string_view library;  // Empty for the user's own.
  std::string_view path;     // Within the library's folder.
};

Origin origin_of(std::string_view file) {
  for (const std::string_view folder : {"site-packages/", "dist-packages/"}) {
    const std::size_t at = file.rfind(folder);
    if (at == std::string_view::npos) continue;
    const std::string_view path = file.substr(at + folder.size());
    return {path.substr(0, std::max<std::size_t>(1, path.find_first_of("/."))), path};
  }
  for (const std::string_view folder : {"/lib/python3", "/lib64/python3"}) {
    const std::size_t at = file.rfind(folder);
    if (at != std::string_view::npos) return {kStandardLibrary, file.substr(file.find('/', at + folder.size()) + 1)};
  }
  if (file.find("/torchinductor_") != std::string_view::npos) return {"torch", file};
  // Of the code without a file, only what was typed is the user's.
  const bool is_typed = file == "<string>" || file.starts_with("<stdin") || file.starts_with("<ipython-input") ||
                        file.starts_with("<python-input");
  return file.empty() || (file.starts_with('<') && !is_typed) ? Origin{kStandardLibrary, file} : Origin{};
}

bool fits(std::string_view text, std::string_view pattern) {
  return pattern.ends_with('*') ? text.starts_with(pattern.substr(0, pattern.size() - 1)) : text == pattern;
}

bool matches(const FramePattern& pattern, const Origin& origin, std::string_view function) {
  return !origin.library.empty() && fits(function, pattern.function) && fits(origin.path, pattern.file);
}

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

std::optional<Activity> kind_of_callee(std::string_view name) {
  const auto* const known = std::ranges::find(kKnownCallees, name, &Named<Activity>::name);
  if (known != kKnownCallees.end()) return known->value;
  // CUDA's own calls, through ctypes or a binding.
  return name.ends_with("ynchronize") ? std::optional{Activity::kTransfer} : std::nullopt;
}

std::optional<Activity> kind_of_frame(const Origin& origin, std::string_view function) {
  if (origin.library.empty()) {
    const bool saves =
        has_any(function, {"save", "write", "dump"}) && has_any(function, {"checkpoint", "ckpt", "snapshot"});
    return saves ? std::optional{Activity::kCheckpoint} : std::nullopt;
  }
  const auto* const known =
      std::ranges::find_if(kKnownFrames, [&](const KnownFrame& row) { return matches(row.pattern, origin, function); });
  return known == kKnownFrames.end() ? std::nullopt : std::optional{known->kind};
}

}  // namespace

SortedStack sort_stack(PythonStack stack) {
  SortedStack sorted;
  std::bitset<kActivityCount> seen;
  if (const auto kind = kind_of_callee(stack.callee)) seen.set(raw(*kind));
  const bool may_be_a_sync = std::ranges::count(kPossibleSyncs, stack.callee) > 0;
  bool is_in_own_code = false;
  if (!stack.callee.empty()) sorted.frames.push_back({.function = std::move(stack.callee)});
  bool is_in_frameworks_loader = false;
  for (PythonFrame& frame : stack.frames) {
    const Origin origin = origin_of(frame.file);
    // A forked process keeps its parent's frames, which say nothing of it.
    if (matches(kProcessStart, origin, frame.function)) break;
    const auto is_match = [&](const FramePattern& pattern) { return matches(pattern, origin, frame.function); };
    sorted.is_worker |= std::ranges::any_of(kWorkerFrames, is_match);
    sorted.is_launcher |= std::ranges::any_of(kLauncherFrames, is_match);
    const auto kind = kind_of_frame(origin, frame.function);
    // A module may do its whole training while it is imported.
    if (kind && (kind != Activity::kImport || !is_in_own_code)) seen.set(raw(*kind));
    sorted.joins_a_thread |= !is_in_own_code && std::ranges::any_of(kJoinFrames, is_match);
    is_in_own_code |= origin.library.empty() && frame.file != "<string>";
    is_in_frameworks_loader |= kind == Activity::kLoaderWait && origin.library != kStandardLibrary;
    if (sorted.frames.size() >= kMostFramesKept) continue;
    std::string library{origin.library};
    sorted.frames.push_back({std::move(frame.file), std::move(frame.function), frame.line, std::move(library)});
  }
  std::ranges::reverse(sorted.frames);
  // Dataclasses and the like make code of that name too.
  for (Frame& frame : sorted.frames) {
    if (frame.file == "<string>" && (sorted.frames.front().file != frame.file || frame.function.starts_with("__")))
      frame.library = kStandardLibrary;
  }
  const auto* const first = std::ranges::find_if(kPrecedence, [&](Activity kind) { return seen[raw(kind)]; });
  if (first != kPrecedence.end()) {
    sorted.kind = *first;
  } else if (sorted.has_own_code()) {
    sorted.kind = Activity::kOwnCode;
  }
  sorted.may_be_a_sync = may_be_a_sync && sorted.kind == Activity::kOwnCode;
  sorted.waits_for_threads = sorted.kind == Activity::kLoaderWait && !is_in_frameworks_loader;
  return sorted;
}

Activity kind_for_worker(const SortedStack& stack) {
  const auto has = [&](std::string_view function) {
    return std::ranges::count(stack.frames, function, &Frame::function) > 0;
  };
  if (has("fetch")) return Activity::kLoader;
  if (!stack.has_own_code()) return stack.kind == Activity::kImport ? Activity::kLoaderStart : Activity::kOther;
  // Outside `fetch`, PyTorch runs the user's code only to set the worker up.
  return has("_worker_loop") || has("spawn_main") ? Activity::kLoaderStart : Activity::kLoader;
}

}  // namespace gpuyard
