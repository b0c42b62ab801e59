#pragma once

#include <set>

#include "node/host/claim_keeper.h"

namespace gpuyard {

/// A claim is the abstract socket `gpuyard/claim/UUID`. The kernel gives a name to one process only, so of two daemons
/// that race for a GPU one wins. It also tells whoever connects whose the socket is.
///
/// A service manager ends all of root's daemon's processes, so that one has no keeper. It holds one more name while its
/// claims are complete, and the others take a claim that goes with that name as still there.
class SocketClaims : public CardClaims {
 public:
  struct Setup {
    std::string socket;                     // The daemon's own.
    std::optional<std::string> simulation;  // Each simulation's folder is a machine of its own.
    std::optional<std::string> slurm_job;   // A daemon inside a Slurm job shares out only what that job was given.
    bool outlast_daemon = false;
  };

  /// Takes over the claims that outlasted the last daemon.
  SocketClaims(const DriverView& driver, Setup setup);

  std::map<std::string, std::optional<Uid>> look() override;
  bool take(const std::string& uuid) override;
  void keep_only(std::vector<OwnClaim> claims) override;

 private:
  struct Connection {
    UniqueFd socket;
    bool is_systems = false;
  };

  [[nodiscard]] std::string name_of_claim(const std::string& uuid) const;
  void drop_ended_connections();
  std::optional<pid_t> systems_pid();

  const DriverView& driver_;
  Setup setup_;
  // These go by name.
  std::map<std::string, UniqueFd> own_;
  std::map<std::string, Connection> connected_;  // To other daemons' claims.
  std::set<std::string> refused_;                // Somebody has the name, and may not be listening.
  std::map<std::string, Instant> presumed_;      // Root's daemon had them when it went away at that time.
  UniqueFd to_systems_name_;
  UniqueFd systems_name_;  // After the claims, so that it is closed before them.
  std::optional<ClaimKeeper> keeper_;
  std::optional<std::vector<OwnClaim>> kept_;  // What the keeper has, if that is up to date.
};

}  // namespace gpuyard
