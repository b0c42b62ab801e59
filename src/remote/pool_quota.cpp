#include "remote/pool_quota.h"

#include <set>

#include "base/text.h"
#include "formats/genv_state.h"

namespace gpuyard {
namespace {

/// A user's environments on each card, by host and index.
using PoolHoldings = std::map<std::pair<std::size_t, int>, std::vector<GenvEnvironment>>;

std::map<std::string, PoolHoldings> holdings_by_user(std::span<const GenvSnapshot> hosts) {
  std::map<std::string, PoolHoldings> by_user;
  std::set<std::tuple<std::string, Uid, WallTime, std::vector<Pid>>> seen;
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    for (const GenvEnvironment& one : hosts[host].envs) {
      // A machine that is listed under two names must not put anybody over their quota.
      if (!seen.emplace(one.eid, one.uid, one.creation, one.pids).second) continue;
      for (const GenvDevice& device : hosts[host].devices) {
        if (std::ranges::count(device.attachments, one.eid, &GenvAttachment::eid) > 0)
          by_user[one.username.value_or(std::to_string(raw(one.uid)))][{host, device.index}].push_back(one);
      }
    }
  }
  return by_user;
}

void order_off_card(const GenvSnapshot& host, int index, const GenvEnvironment& environment, HostOrders& orders) {
  orders.detach[index].push_back(environment);
  for (const GenvProcess& process : host.processes) {
    if (process.eid == environment.eid &&
        std::ranges::count(process.used_gpu_memory, index, &GenvProcess::Use::index) > 0 &&
        std::ranges::count(orders.terminate, process.pid, &GenvProcess::pid) == 0)
      orders.terminate.push_back(process);
  }
}

}  // namespace

PoolVerdict judge_pool_quotas(std::span<const GenvSnapshot> hosts, const EnforceRequest& limits) {
  PoolVerdict verdict{.orders = std::vector<HostOrders>(hosts.size())};
  for (const auto& [user, holdings] : holdings_by_user(hosts)) {
    const auto named = std::ranges::find(limits.max_devices_for, user, &EnforceRequest::UserLimit::user);
    const auto limit = named == limits.max_devices_for.end() ? limits.max_devices : named->gpus;
    if (!limit || holdings.size() <= *limit) continue;
    std::set<std::size_t> used_hosts;
    std::size_t left = holdings.size();
    for (const auto& [card, environments] : holdings) {
      const auto [host, index] = card;
      used_hosts.insert(host);
      if (left-- <= *limit) continue;
      for (const GenvEnvironment& one : environments) order_off_card(hosts[host], index, one, verdict.orders[host]);
    }
    verdict.excesses.push_back({user, holdings.size(), used_hosts.size(), holdings.size() - *limit});
  }
  if (!limits.terminate) {
    for (HostOrders& orders : verdict.orders) orders.terminate.clear();
  }
  return verdict;
}

std::string orders_text(const HostOrders& orders) {
  std::vector<std::string> cards;
  cards.reserve(orders.detach.size());
  for (const auto& [index, environments] : orders.detach)
    cards.push_back(fmt::format(R"("{}": {})", index, write_genv_state({.envs = environments}, GenvPart::kEnvs)));
  return fmt::format(R"({{"terminate": {}, "detach": {{{}}}}})",
                     write_genv_state({.processes = orders.terminate}, GenvPart::kProcesses), join(cards, ", "));
}

}  // namespace gpuyard
