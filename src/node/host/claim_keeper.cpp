#include "node/host/claim_keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/abstract_socket.h"
#include "base/child.h"
#include "base/descriptor_message.h"
#include "base/log.h"
#include "base/system.h"
#include "base/text.h"

namespace gpuyard {

static void describe(Json& json, ClaimKeeper::Kept& claim) {
  json("name", claim.name);
  json("processes", claim.processes);
  json("job_ids", claim.job_ids);
}

namespace {

constexpr std::size_t kLongestMessage = std::size_t{128} * 1024;
constexpr int kMillisecondsBetweenLooks = 250;
constexpr int kMillisecondsToHandOver = 1000;

struct KeptClaims {
  std::vector<ClaimKeeper::Kept> claims;
  std::vector<UniqueFd> received;  // They own the claims' descriptors.
};

struct KeptList {
  std::vector<ClaimKeeper::Kept> claims;
};

void describe(Json& json, KeptList& list) { json("claims", list.claims); }

bool send_claims(const UniqueFd& socket, const std::vector<ClaimKeeper::Kept>& claims) {
  std::vector<int> descriptors;
  std::ranges::transform(claims, std::back_inserter(descriptors), &ClaimKeeper::Kept::descriptor);
  return !claims.empty() && send_message(socket.get(), to_json(KeptList{claims}), descriptors);
}

std::optional<KeptClaims> receive_claims(const UniqueFd& socket) {
  auto message = receive_message(socket.get(), kLongestMessage);
  if (!message || message->descriptors.empty()) return std::nullopt;
  KeptClaims kept{.received = std::move(message->descriptors)};
  kept.claims = from_json<KeptList>(message->text).claims;
  kept.claims.resize(kept.received.size());
  for (std::size_t at = 0; at < kept.received.size(); ++at) kept.claims[at].descriptor = kept.received[at].get();
  return kept;
}

std::string keeper_name(const std::string& socket) {
  return fmt::format("gpuyard/keeper/{}/{}", raw(own_uid()), checksum_text(socket));
}

bool is_own_user(const UniqueFd& connection) {
  const auto peer = peer_of(connection);
  return peer && Uid{peer->uid} == own_uid();
}

bool becomes_readable(const UniqueFd& descriptor, int milliseconds) {
  pollfd state{.fd = descriptor.get(), .events = POLLIN};
  return ::poll(&state, 1, milliseconds) > 0;
}

/// When the known processes have gone, it looks for others by their variables.
bool is_still_used(ClaimKeeper::Kept& claim, const std::string& socket) {
  std::erase_if(claim.processes, std::not_fn(is_alive));
  if (!claim.processes.empty()) return true;
  const auto reader = system_processes();
  reader->list([&](Pid pid, std::uint64_t /*inode*/) {
    const Variables variables = reader->variables(pid);
    if (variables.find(kDaemonVariable) != socket ||
        std::ranges::count(claim.job_ids, variables.find(kJobVariable)) == 0)
      return;
    if (const auto process = reader->process(pid)) claim.processes.push_back(process->id);
  });
  return !claim.processes.empty();
}

}  // namespace

std::map<std::string, UniqueFd> ClaimKeeper::take_over() {
  std::map<std::string, UniqueFd> claims;
  const UniqueFd connection = connect_to_name(keeper_name(socket_), SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (!connection || !is_own_user(connection) || !becomes_readable(connection, kMillisecondsToHandOver)) return claims;
  KeptClaims kept = receive_claims(connection).value_or(KeptClaims{});
  for (std::size_t at = 0; at < kept.claims.size(); ++at) {
    // From now on the kernel names this process to those who connect.
    ::listen(kept.received[at].get(), SOMAXCONN);
    claims[kept.claims[at].name] = std::move(kept.received[at]);
  }
  // The keeper hangs up when it has closed its own copies.
  becomes_readable(connection, kMillisecondsToHandOver);
  return claims;
}

bool ClaimKeeper::is_running() {
  if (process_ && reap_if_ended(*process_)) process_.reset();
  return process_.has_value();
}

void ClaimKeeper::start() {
  if (!shelf_.first) shelf_ = socket_pair(true).or_throw();
  auto [ours, theirs] = socket_pair().or_throw();
  // Without the name, the next daemon gets the claims only when their jobs have ended.
  const UniqueFd listener = listen_on_name(keeper_name(socket_), SOCK_CLOEXEC);
  ChildSpec keeper{.arguments = {"gpuyard", "internal-claims", socket_}, .passed = {theirs.get(), shelf_.second.get()}};
  keeper.streams[STDERR_FILENO] = kNoStream;
  if (listener) keeper.passed.push_back(listener.get());
  process_ = start_child(keeper).or_throw();
  lifeline_ = std::move(ours);
}

void ClaimKeeper::keep(std::vector<Kept> claims) {
  claims.resize(std::min(claims.size(), kMostDescriptorsInAMessage));
  try {
    if (!claims.empty() && !is_running()) start();
  } catch (const Failure& failure) {
    say("{}; if this daemon dies, others will not know of its bookings", failure.error.message);
  }
  // The new message goes in before the old one comes out, so that a claim is never in neither.
  const bool had_message = std::exchange(has_message_, send_claims(shelf_.first, claims));
  if (char unused = 0; had_message) ::recv(shelf_.second.get(), &unused, 1, MSG_DONTWAIT);
}

int claim_keeper_main(std::span<const std::string> arguments) {
  if (arguments.size() != 1) {
    say("internal-claims is for the daemon to start; try gpuyard daemon");
    return 2;
  }
  ::prctl(PR_SET_NAME, "gpuyard-claims");
  const UniqueFd lifeline{kFirstPassedFd};
  const UniqueFd shelf{kFirstPassedFd + 1};
  UniqueFd listener{::fcntl(kFirstPassedFd + 2, F_GETFD) < 0 ? -1 : kFirstPassedFd + 2};
  while (!becomes_readable(lifeline, -1)) {
  }
  KeptClaims kept;
  while (auto newer = receive_claims(shelf)) kept = std::move(*newer);
  while (!kept.claims.empty()) {
    const UniqueFd successor{
        becomes_readable(listener, kMillisecondsBetweenLooks) ? ::accept(listener.get(), nullptr, nullptr) : -1};
    if (successor && is_own_user(successor) && send_claims(successor, kept.claims)) {
      kept = {};
      listener = {};
    }
    for (std::size_t at = kept.claims.size(); at-- > 0;) {
      if (is_still_used(kept.claims[at], arguments[0])) continue;
      kept.claims.erase(kept.claims.begin() + static_cast<std::ptrdiff_t>(at));
      kept.received.erase(kept.received.begin() + static_cast<std::ptrdiff_t>(at));
    }
  }
  return 0;
}

}  // namespace gpuyard
