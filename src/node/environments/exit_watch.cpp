#include "node/environments/exit_watch.h"

#include "probe/procfs.h"

namespace gpuyard {

void ExitWatch::watch(ProcessId process) {
  constexpr std::size_t kMostWatched = 2048;  // Each takes a descriptor.
  if (watches(process) || watched_.size() >= kMostWatched) return;
  const auto handle = std::make_shared<UniqueFd>(open_process(process.pid));
  if (!*handle || !is_alive(process)) return;
  watched_.insert(process);
  loop_.when_readable(handle->get(), [this, handle, process] {
    watched_.erase(process);
    on_exit_(process);
  });
}

}  // namespace gpuyard
