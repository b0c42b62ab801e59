#pragma once

#include <map>
#include <span>

#include "api/enforcement_messages.h"
#include "model/genv_snapshot.h"

namespace gpuyard {

struct PoolExcess {
  std::string user;
  std::size_t cards = 0;
  std::size_t hosts = 0;
  std::size_t too_many = 0;
};

/// What one host is to do.
struct HostOrders {
  std::vector<GenvProcess> terminate;
  std::map<int, std::vector<GenvEnvironment>> detach;  // By card.
};

struct PoolVerdict {
  std::vector<PoolExcess> excesses;
  std::vector<HostOrders> orders;  // For each snapshot.
};

/// Sums each user's cards over the hosts, by name. As in Genv, the first host and the lowest index go first.
PoolVerdict judge_pool_quotas(std::span<const GenvSnapshot> hosts, const EnforceRequest& limits);

/// What `usage execute` reads, be it Genv's or gpuyard's.
std::string orders_text(const HostOrders& orders);

}  // namespace gpuyard
