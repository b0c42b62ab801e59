// Which container is whose. A container's processes have another user and another parent, so nothing but a ticket ties
// them to an environment: its owner alone can get one, and whoever starts the container must pass it in.

#include "node/environments/environments.h"
#include "probe/containers.h"
#include "probe/procfs.h"
#include "server/randomness.h"

namespace gpuyard {
namespace {

constexpr std::size_t kMostTickets = 256;
constexpr Duration kTimeToShowTicket = 3s;

}  // namespace

std::string Environments::issue_ticket(Environment& environment, bool holds) {
  std::vector<ContainerTicket>& tickets = environment.tickets();
  if (tickets.size() >= kMostTickets) {
    discover();
    const auto running = processes_.containers();
    const auto spent = std::ranges::find_if(tickets, [&](const auto& one) { return !running.contains(one.container); });
    if (spent == tickets.end()) {
      throw Failure{fail(Fault::kRefused, "job {} has {} containers, which is the most: stop some first",
                         environment.job().id, kMostTickets)};
    }
    tickets.erase(spent);
  }
  return tickets.emplace_back(ContainerTicket{random_secret(), ticks_since_boot(), "", "", holds}).secret;
}

/// Only a container that is younger than the ticket can use it: in one that people share, any of them can show theirs.
void Environments::redeem(const ShownTicket& shown) {
  ContainerTicket* unused = nullptr;
  for (auto& [key, environment] : live_) {
    for (ContainerTicket& ticket : environment.tickets()) {
      if (ticket.container == shown.container) return;
      if (ticket.container.empty() && ticket.secret == shown.secret) unused = &ticket;
    }
  }
  if (unused == nullptr || shown.first_process.start_ticks < unused->issued_ticks) return;
  unused->container = shown.container;
  processes_.reconsider();
}

void Environments::follow_containers() {
  const auto is_open = [](const ContainerTicket& ticket) { return ticket.container.empty() || ticket.awaits_holder; };
  if (std::ranges::none_of(live_, [&](auto& entry) { return std::ranges::any_of(entry.second.tickets(), is_open); }))
    return;
  Containers strangers = processes_.containers();
  std::uint64_t oldest_unused = UINT64_MAX;
  for (auto& [key, environment] : live_) {
    for (ContainerTicket& ticket : environment.tickets()) {
      if (ticket.container.empty()) {
        oldest_unused = std::min(oldest_unused, ticket.issued_ticks);
        const auto is_named = [&](const auto& one) { return container_id(one.first) == ticket.named_id; };
        if (const auto named = std::ranges::find_if(strangers, is_named); named != strangers.end())
          redeem({named->first, *named->second.begin(), ticket.secret});
      }
      const auto known = strangers.extract(ticket.container);
      if (known && std::exchange(ticket.awaits_holder, false)) add_holder(environment, {*known.mapped().begin()});
    }
  }
  std::erase_if(strangers, [&](const auto& one) { return one.second.begin()->start_ticks < oldest_unused; });
  has_young_strangers_ = !strangers.empty();
  if (has_young_strangers_ && !taking_tickets_) ask_for_tickets(std::move(strangers));
}

/// `docker run -d` may be gone before its container's command has started, and so before the ticket can be read.
bool Environments::may_find_container(Environment& environment, Instant now) const {
  if (!environment.in_doubt() || std::ranges::none_of(environment.tickets(), &ContainerTicket::awaits_holder))
    return false;
  return ticket_reads_ > 0 || (has_young_strangers_ && environment.time_in_doubt(now) < kTimeToShowTicket);
}

/// At every discovery while a ticket is unused, since a container gets its variables only when its command starts.
void Environments::ask_for_tickets(Containers strangers) {
  const auto take = [this](const std::vector<ShownTicket>& shown) {
    --ticket_reads_;
    for (const ShownTicket& one : shown) redeem(one);
    taking_tickets_ = true;
    discover();
    notice_lost_holders(snapshot_());
    taking_tickets_ = false;
  };
  if (processes_.read_tickets(std::move(strangers), take)) ++ticket_reads_;
}

}  // namespace gpuyard
