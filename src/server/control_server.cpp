#include "server/control_server.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/connection.h"
#include "api/messages.h"
#include "base/abstract_socket.h"
#include "base/descriptor_message.h"
#include "base/json_depth.h"
#include "base/text.h"

namespace gpuyard {
namespace {

constexpr std::size_t kMostConnectionsOfAUser = 512;
constexpr int kMostRequestsASecond = 1000;
constexpr int kDeepestRequest = 16;
constexpr Bytes kMostUnsentToAUser = 64_MiB;
constexpr int kAcceptedAtOnce = 64;
constexpr Duration kLongestSilence = 30s;

}  // namespace

struct ControlServer::Session : Peer {
  Session(ControlServer& its_server, UniqueFd its_socket, Caller its_caller)
      : server(its_server), socket(std::move(its_socket)), caller(std::move(its_caller)), silent_since(instant_now()) {}

  [[nodiscard]] bool has_hung_up() const override { return gpuyard::has_hung_up(socket); }

  bool park() override {
    rlimit descriptors{};
    ::getrlimit(RLIMIT_NOFILE, &descriptors);
    if (!parked && server.parked_ < descriptors.rlim_cur / 4) {
      parked = true;
      ++server.parked_;
      ++server.users_[caller.uid].parked;
    }
    return parked;
  }

  void attach(UniqueFd file) override { attached = std::move(file); }

  ControlServer& server;
  UniqueFd socket;
  Caller caller;
  std::string input;
  std::string output;
  UniqueFd attached;
  std::size_t written = 0;
  bool last_reply = false;
  bool parked = false;
  std::optional<Instant> silent_since;  // Absent while it is we who are slow.
};

Result<UniqueFd> listen_on_path(const std::string& path, mode_t mode, std::string_view setting) {
  const auto address = socket_address(path);
  if (!address) return address.error();
  if (struct stat found{}; ::lstat(path.c_str(), &found) == 0) {
    if (!S_ISSOCK(found.st_mode)) {
      return fail(Fault::kInvalid, "{} exists and is not a socket: choose another path with {}", printable(path),
                  setting);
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

void ControlServer::listen(UniqueFd listener) {
  loop_.post([this, shared = std::make_shared<UniqueFd>(std::move(listener))] { accept(shared); });
}

void ControlServer::accept(const std::shared_ptr<UniqueFd>& listener) {
  for (int count = 0; count < kAcceptedAtOnce; ++count) {
    UniqueFd socket{::accept4(listener->get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)};
    if (!socket && errno == EAGAIN) break;
    if (!socket) return loop_.after(100ms, [this, listener] { accept(listener); });  // Out of descriptors.
    if (const auto peer = peer_of(socket)) adopt(std::move(socket), {.pid = Pid{peer->pid}, .uid = Uid{peer->uid}});
  }
  loop_.when_readable(listener->get(), [this, listener] { accept(listener); });
}

void ControlServer::adopt(UniqueFd socket, const Caller& caller) {
  const auto session = std::make_shared<Session>(*this, std::move(socket), caller);
  session->caller.peer = session;
  if (!caller.web) {
    User& user = users_[caller.uid];
    // Its client takes the hang-up for a restart, and tries again.
    if (user.sessions.size() - user.parked >= kMostConnectionsOfAUser) return;
    user.sessions.insert(session);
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
  session->silent_since.reset();
  if (session->caller.web) return serve(session);
  User& user = users_[session->caller.uid];
  user.ready.push_back(session);
  if (!std::exchange(user.in_turn, true)) take_turn(session->caller.uid);
}

/// Serves one of the user's requests, and then lets the loop do its other work, sampling included.
void ControlServer::take_turn(Uid uid) {
  User& user = users_[uid];
  if (user.ready.empty()) {
    user.in_turn = false;
    return forget_if_gone(uid);
  }
  const SessionPtr session = std::move(user.ready.front());
  user.ready.pop_front();
  loop_.post([this, uid] { take_turn(uid); });
  serve(session);
}

void ControlServer::serve(const SessionPtr& session) {
  const std::size_t end = session->input.find('\n');
  std::string line = session->input.substr(0, end);
  session->input.erase(0, end + 1);
  if (!session->caller.web && is_too_quick(session->caller.pid)) {
    return reply(session,
                 error_line(fail(Fault::kPending, "a process may make {} requests a second: ask again in a moment",
                                 kMostRequestsASecond)));
  }
  if (nests_deeper_than(line, kDeepestRequest))
    return reply(session, error_line(fail(Fault::kInvalid, "a request may nest at most {} deep", kDeepestRequest)));
  handler_(session->caller, std::move(line),
           [this, session](std::string answer) { reply(session, std::move(answer)); });
}

bool ControlServer::is_too_quick(Pid pid) {
  if (const Instant now = instant_now(); now - counted_since_ >= 1s) {
    counted_since_ = now;
    requests_.clear();
  }
  return ++requests_[pid] > kMostRequestsASecond;
}

/// Whoever asks for long answers and reads none must not fill the daemon's memory.
void ControlServer::bound_unsent(const SessionPtr& newest) {
  const auto user = users_.find(newest->caller.uid);
  if (user == users_.end()) return;
  std::size_t unsent = newest->output.size();
  for (const SessionPtr& session : user->second.sessions) {
    if (session == newest || session->output.empty()) continue;
    unsent += session->output.size();
    if (unsent > kMostUnsentToAUser.count) ::shutdown(session->socket.get(), SHUT_RDWR);
  }
}

void ControlServer::reply(const SessionPtr& session, std::string line) {
  if (std::exchange(session->parked, false)) {
    --parked_;
    --users_[session->caller.uid].parked;
  }
  session->output = std::move(line += '\n');
  session->written = 0;
  session->silent_since = instant_now();
  if (const UniqueFd file = std::move(session->attached)) {
    // Such a reply is short and the only one under way, so it is sent whole.
    if (!send_message(session->socket.get(), session->output, std::array{file.get()})) return close(session);
    session->written = session->output.size();
  }
  write(session);
  if (!session->output.empty() && !session->caller.web) bound_unsent(session);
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
  if (session->caller.web) return;
  users_[session->caller.uid].sessions.erase(session);
  forget_if_gone(session->caller.uid);
}

void ControlServer::forget_if_gone(Uid uid) {
  if (const User& user = users_[uid]; user.sessions.empty() && !user.in_turn) users_.erase(uid);
}

void ControlServer::drop_idle(Instant now) {
  for (const auto& [uid, user] : users_) {
    for (const SessionPtr& session : user.sessions) {
      if (session->silent_since && now - *session->silent_since > kLongestSilence)
        ::shutdown(session->socket.get(), SHUT_RDWR);
    }
  }
}

}  // namespace gpuyard
