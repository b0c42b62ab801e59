#include "node/host/socket_claims.h"

#include <unistd.h>

#include <filesystem>

#include "base/abstract_socket.h"
#include "base/text.h"

namespace gpuyard {
namespace {

constexpr int kClaimFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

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

std::map<std::string, std::optional<Uid>> SocketClaims::look() {
  std::erase_if(connected_, [](const auto& entry) { return has_hung_up(entry.second); });
  std::map<std::string, std::optional<Uid>> others;
  for (const Gpu& gpu : driver_.gpus) {
    const std::string name = name_of_claim(gpu.identity.uuid);
    if (own_.contains(name)) continue;
    if (!connected_.contains(name)) {
      if (UniqueFd connection = connect_to_name(name, kClaimFlags)) {
        connected_[name] = std::move(connection);
      } else if (errno == EAGAIN || (refused_.contains(name) && !listen_on_name(name, kClaimFlags))) {
        others[gpu.identity.uuid] = std::nullopt;
        continue;
      }
    }
    refused_.erase(name);
    const auto connection = connected_.find(name);
    const auto peer = connection == connected_.end() ? std::nullopt : peer_of(connection->second);
    // A child of ours has our descriptors between its fork and its exec.
    if (peer && peer->pid != ::getpid()) others[gpu.identity.uuid] = Uid{peer->uid};
  }
  return others;
}

bool SocketClaims::take(const std::string& uuid) {
  const std::string name = name_of_claim(uuid);
  if (own_.contains(name)) return true;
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
