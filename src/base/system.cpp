#include "base/system.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <csignal>

namespace gpuyard {

std::string host_name() {
  utsname system{};
  ::uname(&system);
  const std::string_view name = system.nodename;
  return std::string{name.substr(0, name.find('.'))};
}

Uid own_uid() { return Uid{::geteuid()}; }

bool in_nested_pid_namespace() {
  constexpr ino_t kInitialNamespace = 0xEFFFFFFCU;  // Linux's PROC_PID_INIT_INO.
  struct stat status{};
  return ::stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != kInitialNamespace;
}

std::string signal_name(int number) {
  // glibc has sigabbrev_np only from 2.32.
  constexpr std::pair<int, std::string_view> kNames[]{
      {SIGHUP, "HUP"},   {SIGINT, "INT"},   {SIGQUIT, "QUIT"}, {SIGILL, "ILL"},   {SIGTRAP, "TRAP"}, {SIGABRT, "ABRT"},
      {SIGBUS, "BUS"},   {SIGFPE, "FPE"},   {SIGKILL, "KILL"}, {SIGUSR1, "USR1"}, {SIGSEGV, "SEGV"}, {SIGUSR2, "USR2"},
      {SIGPIPE, "PIPE"}, {SIGALRM, "ALRM"}, {SIGTERM, "TERM"}, {SIGXCPU, "XCPU"}, {SIGXFSZ, "XFSZ"}, {SIGSYS, "SYS"}};
  for (const auto& [known, name] : kNames) {
    if (known == number) return fmt::format("SIG{}", name);
  }
  return fmt::format("signal {}", number);
}

}  // namespace gpuyard
