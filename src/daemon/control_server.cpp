#include "daemon/control_server.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/connection.h"
#include "api/messages.h"
#include "base/text.h"

namespace gpuyard {
namespace {

constexpr std::size_t kMostConnectionsOfAUser = 512;
constexpr Duration kLongestSilence = 30s;

}  // namespace

struct ControlServer::Session {
  UniqueFd socket;
  Caller caller;
  std::string input;
  std::string output;
  std::size_t written = 0;
  bool last_reply = false;
  std::optional<Instant> silent_since;  // Absent while it is we who are slow.
};

Result<UniqueFd> listen_on_path(const std::string& path, mode_t mode, std::string_view setting) {
  const auto address = socket_address(path);
  if (!address) return address.error();
  if (struct stat found{}; ::lstat(path.c_str(), &found) == 0) {
    if (!S_ISSOCK(found.st_mode)) {
      return fail(Fault::kInvalid, "{} exists and is no socket: choose another path with {}", printable(path), setting);
    }
    if (Connection::open(path)) {
      return fail(Fault::kUnavailable, "another program listens on {}: stop it, or choose another path with {}",
                  printable(path), setting);
    }
    ::unlink(path.c_str());
  }
  UniqueFd socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  if (!socket || ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&*address), sizeof *address) != 0 ||
      ::chmod(path.c_str(), mode) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    return fail(Fault::kUnavailable, "cannot listen on {}: {}; choose another path with {}", printable(path),
                errno_text(), setting);
  }
  return socket;
}

ControlServer::ControlServer(EventLoop loop, UniqueFd listener, Handler handler)
    : loop_(std::move(loop)), listener_(std::move(listener)), handler_(std::move(handler)) {
  if (listener_) loop_.post([this] { accept(); });
}

void ControlServer::accept() {
  UniqueFd socket{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)};
  if (!socket && errno != EAGAIN) return loop_.after(100ms, [this] { accept(); });  // Out of descriptors.
  ucred peer{};
  socklen_t size = sizeof peer;
  if (socket && ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0) {
    adopt(std::move(socket), {.pid = Pid{peer.pid}, .uid = Uid{peer.uid}});
  }
  loop_.when_readable(listener_.get(), [this] { accept(); });
}

void ControlServer::adopt(UniqueFd socket, Caller caller) {
  const auto session =
      std::make_shared<Session>(Session{.socket = std::move(socket), .caller = caller, .silent_since = instant_now()});
  if (!caller.web) {
    // Its client takes the hang-up for a restart, and tries again.
    if (sessions_[caller.uid].size() >= kMostConnectionsOfAUser) return;
    sessions_[caller.uid].insert(session);
  }
  read(session);
}

void ControlServer::read(const SessionPtr& session) {
  std::size_t end = 0;
  while ((end = session->input.find('\n')) == std::string::npos && session->input.size() <= kLongestRequest) {
    std::array<char, 16384> block;
    const ssize_t count = ::recv(session->socket.get(), block.data(), block.size(), MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN)
      return loop_.when_readable(session->socket.get(), [this, session] { read(session); });
    if (count <= 0) return close(session);
    session->input.append(block.data(), static_cast<std::size_t>(count));
  }
  if (end > kLongestRequest) {
    session->last_reply = true;
    return reply(session, error_line(fail(Fault::kInvalid, "a request may have at most {} bytes", kLongestRequest)));
  }
  std::string line = session->input.substr(0, end);
  session->input.erase(0, end + 1);
  session->silent_since.reset();
  handler_(session->caller, std::move(line),
           [this, session](std::string answer) { reply(session, std::move(answer)); });
}

void ControlServer::reply(const SessionPtr& session, std::string line) {
  session->output = std::move(line += '\n');
  session->written = 0;
  session->silent_since = instant_now();
  write(session);
}

void ControlServer::write(const SessionPtr& session) {
  while (session->written < session->output.size()) {
    const std::string_view rest = std::string_view{session->output}.substr(session->written);
    const ssize_t count = ::send(session->socket.get(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno == EAGAIN)
      return loop_.when_writable(session->socket.get(), [this, session] { write(session); });
    if (count < 0) return close(session);
    session->written += static_cast<std::size_t>(count);
  }
  std::string{}.swap(session->output);
  if (session->last_reply) return close(session);
  // Through the loop, so that a client with many requests takes turns with the others.
  loop_.post([this, session] { read(session); });
}

void ControlServer::close(const SessionPtr& session) {
  const auto of_user = sessions_.find(session->caller.uid);
  if (of_user != sessions_.end() && of_user->second.erase(session) > 0 && of_user->second.empty())
    sessions_.erase(of_user);
}

void ControlServer::drop_idle(Instant now) {
  for (const auto& [uid, sessions] : sessions_) {
    for (const SessionPtr& session : sessions) {
      if (session->silent_since && now - *session->silent_since > kLongestSilence)
        ::shutdown(session->socket.get(), SHUT_RDWR);
    }
  }
}

}  // namespace gpuyard
