#include "node/host/socket_claims.h"

#include <unistd.h>

#include <filesystem>

#include "base/abstract_socket.h"
#include "base/text.h"

namespace gpuyard {
namespace {

constexpr int kClaimFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;
constexpr const char* kSystem = "system";  // In place of a GPU's UUID.
// If root's daemon stays away, its jobs are on their GPUs by then, and count as use.
constexpr Duration kLongestPresumption = 10min;

}  // namespace

SocketClaims::SocketClaims(const DriverView& driver, Setup setup) : driver_(driver), setup_(std::move(setup)) {
  if (setup_.simulation)
    setup_.simulation = checksum_text(std::filesystem::weakly_canonical(*setup_.simulation).string());
  if (setup_.outlast_daemon) own_ = keeper_.emplace(setup_.socket).take_over();
}

std::string SocketClaims::name_of_claim(const std::string& uuid) const {
  std::string name = "gpuyard/claim/" + uuid;
  if (driver_.simulated && setup_.simulation) name += "/" + *setup_.simulation;
  if (setup_.slurm_job) name += "/slurm-" + *setup_.slurm_job;
  return name;
}

void SocketClaims::drop_ended_connections() {
  std::erase_if(connected_, [&](const auto& entry) {
    if (!has_hung_up(entry.second.socket)) return false;
    if (entry.second.is_systems) presumed_[entry.first] = instant_now();
    return true;
  });
  if (presumed_.empty()) return;
  const bool is_back = systems_pid().has_value();
  std::erase_if(presumed_,
                [&](const auto& entry) { return is_back || instant_now() - entry.second > kLongestPresumption; });
}

/// That of root's daemon, while its claims are complete.
std::optional<pid_t> SocketClaims::systems_pid() {
  if (!to_systems_name_ || has_hung_up(to_systems_name_))
    to_systems_name_ = connect_to_name(name_of_claim(kSystem), kClaimFlags);
  const auto peer = to_systems_name_ ? peer_of(to_systems_name_) : std::nullopt;
  return peer && Uid{peer->uid} == kRoot ? std::optional{peer->pid} : std::nullopt;
}

std::map<std::string, std::optional<Uid>> SocketClaims::look() {
  drop_ended_connections();
  std::map<std::string, std::optional<Uid>> others;
  for (const Gpu& gpu : driver_.gpus) {
    const std::string name = name_of_claim(gpu.identity.uuid);
    if (own_.contains(name)) continue;
    if (presumed_.contains(name)) others[gpu.identity.uuid] = kRoot;
    if (!connected_.contains(name)) {
      if (UniqueFd connection = connect_to_name(name, kClaimFlags)) {
        const auto peer = peer_of(connection);
        connected_[name] = {std::move(connection), peer && peer->pid == systems_pid()};
      } else if (errno == EAGAIN || (refused_.contains(name) && !listen_on_name(name, kClaimFlags))) {
        others[gpu.identity.uuid] = std::nullopt;
        continue;
      }
    }
    refused_.erase(name);
    const auto connection = connected_.find(name);
    const auto peer = connection == connected_.end() ? std::nullopt : peer_of(connection->second.socket);
    // A child of ours has our descriptors between its fork and its exec.
    if (peer && peer->pid != ::getpid()) others[gpu.identity.uuid] = Uid{peer->uid};
  }
  return others;
}

bool SocketClaims::take(const std::string& uuid) {
  const std::string name = name_of_claim(uuid);
  if (own_.contains(name)) return true;
  drop_ended_connections();
  if (presumed_.contains(name)) return false;
  UniqueFd socket = listen_on_name(name, kClaimFlags);
  if (!socket) {
    refused_.insert(name);
    return false;
  }
  own_[name] = std::move(socket);
  kept_.reset();
  return true;
}

void SocketClaims::keep_only(std::vector<OwnClaim> claims) {
  std::erase_if(claims, [&](const OwnClaim& claim) { return !take(claim.uuid); });
  if (!keeper_ && !systems_name_) systems_name_ = listen_on_name(name_of_claim(kSystem), kClaimFlags);
  if (claims == kept_ && (!keeper_ || claims.empty() || keeper_->is_running())) return;
  auto before = std::exchange(own_, {});
  std::vector<ClaimKeeper::Kept> kept;
  for (const OwnClaim& claim : claims) {
    const auto& [name, socket] = *own_.insert(before.extract(name_of_claim(claim.uuid))).position;
    kept.push_back({name, claim.processes, claim.job_ids, socket.get()});
  }
  if (keeper_) keeper_->keep(std::move(kept));
  kept_ = std::move(claims);
}

}  // namespace gpuyard
