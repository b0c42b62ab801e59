#include "probe/signals.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "base/file.h"
#include "base/system.h"
#include "probe/procfs.h"

namespace gpuyard {

Result<bool> signal_process(ProcessId process, int signal) {
  const pid_t pid = raw(process.pid);
  if (pid <= 1 || pid == ::getpid()) return fail(Fault::kForbidden, "gpuyard never signals process {}", pid);
  // Opened first and confirmed after, so the descriptor is of the process that was meant.
  const UniqueFd handle = open_process(process.pid);
  if (!is_alive(process)) return false;
  // Before Linux 5.3 there is no such descriptor. The PID would have to be reused between these two lines.
  const long status = handle ? ::syscall(SYS_pidfd_send_signal, handle.get(), signal, nullptr, 0) : ::kill(pid, signal);
  if (status == 0 || errno == ESRCH) return status == 0;
  const std::string cause = errno_text();
  return fail(Fault::kForbidden, "cannot send {} to process {}: {}", signal_name(signal), pid, cause);
}

}  // namespace gpuyard
