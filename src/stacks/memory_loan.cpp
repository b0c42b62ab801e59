#include "stacks/memory_loan.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/un.h>
#include <unistd.h>

#include <thread>

#include "base/abstract_socket.h"
#include "base/descriptor_message.h"
#include "base/system.h"
#include "base/text.h"
#include "probe/procfs.h"

namespace gpuyard {
namespace {

std::string lender_name(Pid wrapper) { return fmt::format("gpuyard/memory/{}/{}", raw(own_uid()), raw(wrapper)); }

/// Any other process of the user's would get round Yama through us. It is looked up each time, since a daemon restarts.
bool is_the_daemon(const UniqueFd& asker, const std::string& daemon_socket) {
  sockaddr_un address{.sun_family = AF_UNIX};
  daemon_socket.copy(address.sun_path, sizeof address.sun_path - 1);
  const UniqueFd to_daemon{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  if (::connect(to_daemon.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return false;
  const auto daemon = peer_of(to_daemon);
  const auto peer = peer_of(asker);
  return daemon && peer && peer->pid != 0 && peer->pid == daemon->pid && Uid{peer->uid} == own_uid();
}

void lend(const UniqueFd& asker) {
  constexpr int kMillisecondsToAsk = 1000;
  constexpr std::size_t kLongestPid = 16;
  pollfd question{.fd = asker.get(), .events = POLLIN};
  ::poll(&question, 1, kMillisecondsToAsk);
  const auto asked = receive_message(asker.get(), kLongestPid);
  const auto pid = asked ? to_number<std::int32_t>(asked->text) : std::nullopt;
  if (const UniqueFd memory = pid ? open_file(proc_path(Pid{*pid}, "mem"), O_RDONLY) : UniqueFd{})
    send_message(asker.get(), "m", std::array{memory.get()});
}

}  // namespace

bool yama_admits_only_ancestors() { return read_file("/proc/sys/kernel/yama/ptrace_scope") == "1\n"; }

void lend_memory_to(std::string daemon_socket) {
  UniqueFd listener = listen_on_name(lender_name(Pid{::getpid()}), SOCK_CLOEXEC);
  if (!listener) return;
  try {
    std::thread{[listener = std::move(listener), daemon_socket = std::move(daemon_socket)] {
      while (const UniqueFd asker{::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
        if (is_the_daemon(asker, daemon_socket)) lend(asker);
      }
    }}.detach();
  } catch (const std::system_error&) {
    return;  // With no thread to be had, the job goes on without stacks.
  }
}

UniqueFd borrow_memory(Pid wrapper, Pid process) {
  UniqueFd lender = connect_to_name(lender_name(wrapper), SOCK_CLOEXEC | SOCK_NONBLOCK);
  const auto peer = lender ? peer_of(lender) : std::nullopt;
  if (!peer || Pid{peer->pid} != wrapper || !send_message(lender.get(), std::to_string(raw(process)))) return {};
  return lender;
}

}  // namespace gpuyard
