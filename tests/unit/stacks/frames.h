#pragma once

#include <gmock/gmock.h>

#include "stacks/sorting.h"

namespace gpuyard {

inline PythonFrame own(std::string function, int line = 1) { return {"/home/ada/train.py", std::move(function), line}; }
inline PythonFrame installed(const std::string& file, std::string function) {
  return {"/env/lib/python3.12/site-packages/" + file, std::move(function), 1};
}
inline PythonFrame standard(const std::string& file, std::string function) {
  return {"/env/lib/python3.12/" + file, std::move(function), 1};
}

/// From frames with the outermost first, as a traceback has them.
inline PythonStack stack_of(std::vector<PythonFrame> frames, std::string callee = "") {
  std::ranges::reverse(frames);
  return {.frames = std::move(frames), .callee = std::move(callee)};
}

inline PythonStack waiting_for_workers() {
  return stack_of({own("train", 88), installed("torch/utils/data/dataloader.py", "__next__"),
                   installed("torch/utils/data/dataloader.py", "_get_data"),
                   standard("multiprocessing/queues.py", "get")});
}

inline PythonStack in_a_worker(std::vector<PythonFrame> inner) {
  std::vector<PythonFrame> frames{own("train", 88), installed("torch/utils/data/dataloader.py", "_get_iterator"),
                                  standard("multiprocessing/process.py", "_bootstrap"),
                                  installed("torch/utils/data/_utils/worker.py", "_worker_loop")};
  frames.insert(frames.end(), inner.begin(), inner.end());
  return stack_of(std::move(frames));
}

inline PythonStack fetching() {
  return in_a_worker({installed("torch/utils/data/_utils/fetch.py", "fetch"), own("augment", 41)});
}

}  // namespace gpuyard
