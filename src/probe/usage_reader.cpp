#include "probe/usage_reader.h"

#include <ctime>

#include "base/file.h"
#include "base/text.h"
#include "probe/procfs.h"
#include "probe/threads.h"

namespace gpuyard {
namespace {

// Pages can be swapped out, and a parent can change, while a process sleeps.
constexpr unsigned kReadsBetweenFullOnes = 30;

/// To the nanosecond, where stat's ticks would read a tenth low over many small processes. Open to every user.
std::optional<double> own_cpu_seconds(std::optional<clockid_t> clock) {
  timespec used{};
  if (!clock || ::clock_gettime(*clock, &used) != 0) return std::nullopt;
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

std::optional<Transferred> parse_io(std::string_view text) {
  // Not the block counters, which miss NFS and Lustre.
  // gVisor has been known to leave out the first letter.
  const auto read = number_after(text, text.starts_with("char:") ? "char:" : "rchar:");
  const auto written = number_after(text, "wchar:");
  if (!read || !written) return std::nullopt;
  return Transferred{static_cast<double>(*read), static_cast<double>(*written)};
}

/// The vector holds addresses that each exec draws anew.
bool has_parents_image(Pid pid, Pid parent) {
  const auto own = read_file(proc_path(pid, "auxv"));
  return own && own == read_file(proc_path(parent, "auxv"));
}

}  // namespace

UsageReader::UsageReader(ProcessId process)
    : usage_{.id = process},
      stat_(proc_path(process.pid, "stat")),
      status_(proc_path(process.pid, "status")),
      io_(proc_path(process.pid, "io")),
      schedstat_(proc_path(process.pid, "schedstat")),
      wchan_(proc_path(process.pid, "wchan")) {
  if (clockid_t clock{}; ::clock_getcpuclockid(raw(process.pid), &clock) == 0) clock_ = clock;
}

/// Where a thread sleeps costs the kernel a walk of its stack. Few sleep on storage in state S, and those keep at it,
/// so a thread that has not lately is asked only now and then.
void UsageReader::read_main_thread(char state, bool full) {
  constexpr unsigned kReadsBetweenLooksAtSleep = 4;
  // The times add up, so those of a thread that has hardly run can wait for a later read.
  constexpr double kSecondsWorthARead = 0.02;
  const bool must_look = full || state == 'D' || reads_since_io_wait_ < kReadsSinceALongPastWait;
  if (state == 'S' && !must_look && usage_.main_thread &&
      usage_.own_seconds - seconds_at_thread_read_ < kSecondsWorthARead) {
    usage_.main_thread->state = MainThread::State::kAsleep;
    return;
  }
  const bool looks = state != 'R' && (must_look || ++thread_reads_ % kReadsBetweenLooksAtSleep == 0);
  seconds_at_thread_read_ = usage_.own_seconds;
  const std::string wchan{looks ? wchan_.read().value_or("") : ""};
  usage_.main_thread = parse_main_thread(schedstat_.read().value_or(""), state, wchan);
  const bool waits = state == 'S' && usage_.main_thread && usage_.main_thread->state == MainThread::State::kBlockedOnIo;
  reads_since_io_wait_ = waits ? 0 : std::min(reads_since_io_wait_ + 1, kReadsSinceALongPastWait);
}

std::optional<ProcessUsage> UsageReader::read() {
  const auto seconds = own_cpu_seconds(clock_);
  if (!seconds) return std::nullopt;
  const bool full = reads_++ % kReadsBetweenFullOnes == 0;
  if (*seconds == usage_.own_seconds && !full) return usage_;

  const auto stat = parse_stat(stat_.read().value_or(""));
  if (!stat || stat->start_ticks != usage_.id.start_ticks) return std::nullopt;
  const bool memory_changed = std::exchange(resident_pages_, stat->resident_pages) != stat->resident_pages ||
                              usage_.page_faults != stat->minor_faults;
  usage_.parent = stat->parent;
  usage_.ended = stat->ended();
  usage_.own_seconds = *seconds;
  usage_.children_seconds = static_cast<double>(stat->children_ticks) * to_seconds(kClockTick);
  usage_.page_faults = stat->minor_faults;
  usage_.io = parse_io(io_.read().value_or(""));
  usage_.image = stat->stack_address;
  usage_.is_loader_worker = stat->name == "pt_data_worker";
  read_main_thread(stat->state, full);
  if (memory_changed || full) {
    const std::string_view status = status_.read().value_or("");
    const auto anonymous = kibibytes_after(status, "RssAnon:");
    // gVisor tells only the sum of all kinds, and not whether a process has called exec.
    const auto resident = anonymous ? std::nullopt : kibibytes_after(status, "VmRSS:");
    usage_.forked = resident ? has_parents_image(usage_.id.pid, stat->parent) : stat->forked;
    // A process that is leaving has no such lines.
    usage_.anonymous = anonymous.value_or(resident.value_or(usage_.anonymous));
    usage_.shared = kibibytes_after(status, "RssShmem:").value_or(usage_.shared);
    usage_.mapped_files = kibibytes_after(status, "RssFile:").value_or(usage_.mapped_files);
  }
  return usage_;
}

}  // namespace gpuyard
