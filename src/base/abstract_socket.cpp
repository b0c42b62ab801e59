#include "base/abstract_socket.h"

#include <poll.h>
#include <sys/un.h>

namespace gpuyard {
namespace {

/// `call` is bind or connect.
UniqueFd socket_named(std::string_view name, int flags, int (*call)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  UniqueFd socket{::socket(AF_UNIX, SOCK_STREAM | flags, 0)};
  if (socket && call(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0) return {};
  return socket;
}

}  // namespace

UniqueFd listen_on_name(std::string_view name, int flags) {
  UniqueFd socket = socket_named(name, flags, ::bind);
  if (socket && ::listen(socket.get(), SOMAXCONN) != 0) return {};
  return socket;
}

UniqueFd connect_to_name(std::string_view name, int flags) { return socket_named(name, flags, ::connect); }

std::optional<ucred> peer_of(const UniqueFd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? std::optional{peer} : std::nullopt;
}

bool has_hung_up(const UniqueFd& socket) {
  pollfd state{.fd = socket.get()};
  return ::poll(&state, 1, 0) > 0;
}

}  // namespace gpuyard
