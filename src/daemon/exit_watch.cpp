#include "daemon/exit_watch.h"

#include <unistd.h>

#include "base/file.h"
#include "probe/procfs.h"

namespace gpuyard {

void ExitWatch::watch(ProcessId process) {
  constexpr long kPidfdOpen = 434;            // Older headers lack the number.
  constexpr std::size_t kMostWatched = 2048;  // Each takes a descriptor.
  if (watches(process) || watched_.size() >= kMostWatched) return;
  const auto handle = std::make_shared<UniqueFd>(static_cast<int>(::syscall(kPidfdOpen, raw(process.pid), 0)));
  if (!*handle || !is_alive(process)) return;
  watched_.insert(process);
  loop_.when_readable(handle->get(), [this, handle, process] {
    watched_.erase(process);
    on_exit_(process);
  });
}

}  // namespace gpuyard
