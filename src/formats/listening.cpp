#include "formats/listening.h"

#include <netdb.h>
#include <sys/socket.h>

#include <memory>

namespace gpuyard {

Result<UniqueFd> listen_on(Address& address) {
  const addrinfo wanted{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const char* host = address.host == "localhost" ? "127.0.0.1" : address.host.c_str();
  if (const int status = ::getaddrinfo(host, std::to_string(*address.port).c_str(), &wanted, &found); status != 0) {
    return fail(Fault::kInvalid, "cannot listen on {}: {}", address.text(), ::gai_strerror(status));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned{found, ::freeaddrinfo};
  UniqueFd socket{::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    return fail(errno == EADDRINUSE ? Fault::kRefused : Fault::kInvalid, "cannot listen on {}: {}", address.text(),
                errno_text());
  }
  sockaddr_in6 bound{};  // The port is in the same place for IPv4.
  socklen_t size = sizeof bound;
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size);
  address.port = ntohs(bound.sin6_port);
  return socket;
}

}  // namespace gpuyard
