#include "jobs/environment_booking.h"

#include "base/text.h"

namespace gpuyard {
namespace {

void change_cards(EnvironmentBooking& booking, const BookingChange& change, WallTime date) {
  std::erase_if(booking.cards, [&](const EnvironmentBooking::Card& card) {
    return change.release || std::ranges::count(change.detach, card.uuid) > 0;
  });
  for (const BookingChange::Card& card : change.attach) booking.cards.push_back({card.uuid, date, card.borrowed});
  booking.booked_since = booking.cards.empty() ? std::nullopt : std::optional{booking.booked_since.value_or(date)};
  booking.went_ahead = !booking.cards.empty() && (booking.went_ahead || change.goes_ahead);
  if (change.time) booking.deadline = date + *change.time;
  if (change.deadline) booking.deadline = change.deadline;
}

void change_holders(EnvironmentBooking& booking, const BookingChange& change, const EnvironmentBooking::Time& time) {
  if (change.joins) {
    Holder holder = *change.joins;
    holder.since_ticks = time.ticks;
    booking.add_holder(holder);
  }
  // The environment waits a while for a kernel that is not running, since restarting one is how a booking reaches it.
  if (change.kernel) booking.kernels_seen[*change.kernel] = time.now;
  const auto stops_holding = [&](const Holder& holder) { return holder.process == change.stops_holding; };
  if (std::erase_if(booking.holders, stops_holding) > 0 && booking.holders.empty()) booking.deactivated = true;
  for (const ProcessId leaver : change.leave) {
    std::erase(booking.leavers, leaver);
    booking.leavers.push_back(leaver);
    for (Birthmark& mark : booking.birthmarks) {
      if (mark.holder == leaver && !mark.until_ticks) mark.until_ticks = time.ticks;
    }
  }
}

}  // namespace

void EnvironmentBooking::apply(const BookingChange& change, const Time& time) {
  constexpr std::size_t kLongestName = 200;
  if (change.creates) {
    eid = change.creates->eid;
    name = valid_utf8(change.creates->name, kLongestName);
    parent = change.creates->parent;
    among = change.creates->among;
    visible = change.creates->visible;
  }
  if (change.config) {
    const std::optional<std::string> before = std::exchange(config, *change.config).name;
    if (config.name) config.name = valid_utf8(*config.name, kLongestName);
    if (config.name != before) name = config.name.value_or("");
  }
  if (change.slurm_job) slurm_job = *change.slurm_job;
  if (change.release) release = change.release;
  if (change.cancellation) cancellation = change.cancellation;
  change_cards(*this, change, time.date);
  change_holders(*this, change, time);
  std::erase_if(tickets, [&](const ContainerTicket& ticket) {
    return ticket.secret == change.spent_ticket || (change.ticket && ticket.secret == change.ticket->secret);
  });
  if (change.ticket) tickets.push_back(*change.ticket);
}

void EnvironmentBooking::add_holder(const Holder& holder) {
  if (is_held_by(holder.process)) return;
  holders.push_back(holder);
  std::erase(leavers, holder.process);
  if (holder.wrapper) wrapper = holder.process;
  deactivated = false;
}

void EnvironmentBooking::forget_kernel(const std::string& id) {
  kernels_seen.erase(id);
  std::erase_if(holders, [&](const Holder& holder) { return holder.kernel == id; });
}

bool EnvironmentBooking::is_held_by(ProcessId process) const {
  return std::ranges::count(holders, process, &Holder::process) > 0;
}

std::vector<std::string> EnvironmentBooking::kernel_ids() const {
  std::vector<std::string> ids;
  ids.reserve(kernels_seen.size());
  for (const auto& [id, seen] : kernels_seen) ids.push_back(id);
  return ids;
}

std::vector<std::string> EnvironmentBooking::missing_kernels() const {
  std::vector<std::string> ids = kernel_ids();
  std::erase_if(ids, [&](const std::string& id) { return std::ranges::count(holders, id, &Holder::kernel) > 0; });
  return ids;
}

bool EnvironmentBooking::expects_container() const {
  return std::ranges::any_of(
      tickets, [](const ContainerTicket& ticket) { return ticket.container.empty() || ticket.awaits_holder; });
}

}  // namespace gpuyard
