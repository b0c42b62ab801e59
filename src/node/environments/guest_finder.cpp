#include "node/environments/guest_finder.h"

#include <ranges>

#include "base/text.h"
#include "probe/containers.h"

namespace gpuyard {
namespace {

constexpr std::size_t kMostReadsWaiting = 8;
constexpr Duration kTimeToShowTicket = 3s;
// The first process may have cleared its variables, or written its title over them.
constexpr std::ptrdiff_t kProcessesAskedForATicket = 8;

bool run_as_one_user(const ProcessReader& reader, ProcessId one, ProcessId other) {
  const auto first = reader.process(one.pid);
  const auto second = reader.process(other.pid);
  return first && second && first->id == one && second->id == other && first->uid == second->uid;
}

}  // namespace

std::vector<GuestFinder::NewHolder> GuestFinder::follow(LiveEnvironments& environments) {
  std::vector<NewHolder> holders = std::exchange(kernels_, {});
  std::erase_if(holders, [&](const NewHolder& found) {
    const auto environment = environments.find(found.job);
    return environment == environments.end() ||
           std::ranges::count(environment->second.booking().missing_kernels(), found.holder.kernel) == 0;
  });
  follow_containers(environments, holders);
  return holders;
}

void GuestFinder::follow_containers(LiveEnvironments& environments, std::vector<NewHolder>& holders) {
  const auto just_shown = std::exchange(shown_, std::nullopt);
  has_young_containers_ = false;
  if (std::ranges::none_of(environments, [](const auto& entry) { return entry.second.booking().expects_container(); }))
    return;
  for (const ShownTicket& shown : just_shown.value_or(std::vector<ShownTicket>{})) redeem(environments, shown);
  Containers unclaimed = containers();
  std::uint64_t oldest_unused = UINT64_MAX;
  for (auto& [key, environment] : environments) {
    for (ContainerTicket& ticket : environment.booking().tickets) {
      if (ticket.container.empty()) {
        oldest_unused = std::min(oldest_unused, ticket.issued_ticks);
        const auto is_named = [&](const auto& one) { return container_id(one.first) == ticket.named_id; };
        if (const auto named = std::ranges::find_if(unclaimed, is_named); named != unclaimed.end())
          redeem(environments, {named->first, *named->second.begin(), ticket.secret});
      }
      const auto own = unclaimed.extract(ticket.container);
      const bool is_due = !ticket.container.empty() && std::exchange(ticket.awaits_holder, false);
      if (own && is_due) holders.push_back({key, {*own.mapped().begin()}});
    }
  }
  std::erase_if(unclaimed, [&](const auto& one) { return one.second.begin()->start_ticks < oldest_unused; });
  has_young_containers_ = !unclaimed.empty();
  // They are asked again and again, since a container gets its variables only when its command starts.
  if (has_young_containers_ && !just_shown && !reads_tickets_) read_tickets(std::move(unclaimed));
}

/// Only a container that is younger than the ticket can use it: in one that people share, any of them can show theirs.
void GuestFinder::redeem(LiveEnvironments& environments, const ShownTicket& shown) {
  ContainerTicket* unused = nullptr;
  for (auto& [key, environment] : environments) {
    for (ContainerTicket& ticket : environment.booking().tickets) {
      if (ticket.container == shown.container) return;
      if (ticket.container.empty() && ticket.secret == shown.secret) unused = &ticket;
    }
  }
  if (unused == nullptr || shown.first_process.start_ticks < unused->issued_ticks) return;
  unused->container = shown.container;
  for (const auto& [key, environment] : environments) {
    if (std::ranges::count(environment.booking().tickets, shown.container, &ContainerTicket::container) == 0) continue;
    for (const auto& [pid, process] : processes_.all()) {
      if (process.container == shown.container) processes_.adopt(process.id, key);
    }
  }
}

void GuestFinder::read_tickets(Containers containers) {
  const auto read = [reader = host_.processes(), containers = std::move(containers)] {
    std::vector<ShownTicket> shown;
    for (const auto& [container, processes] : containers) {
      for (const ProcessId process : processes | std::views::take(kProcessesAskedForATicket)) {
        auto secret = reader->variables(process.pid).find(kTicketVariable);
        // A container that people log into is not theirs to claim.
        if (secret && run_as_one_user(*reader, process, *processes.begin()))
          shown.push_back({container, *processes.begin(), std::move(*secret)});
      }
    }
    std::ranges::stable_sort(shown, {}, &ShownTicket::first_process);
    return shown;
  };
  reads_tickets_ = true;
  thread_.run(read, [this](std::vector<ShownTicket> shown) {
    reads_tickets_ = false;
    shown_ = std::move(shown);
    wake_();
  });
}

void GuestFinder::look_for_kernels(const Environment& environment) {
  for (const std::string& id : environment.booking().missing_kernels()) {
    if (thread_.backlog() > kMostReadsWaiting) return;
    std::set<ProcessId> candidates;
    for (const auto& [pid, process] : processes_.all()) {
      if (process.uid == environment.job().uid) candidates.insert(process.id);
    }
    const auto find_oldest = [reader = host_.processes(), candidates,
                              file = fmt::format("kernel-{}.json", id)]() -> std::optional<ProcessId> {
      const auto names_it = [&](std::string_view word) { return word.substr(word.find_last_of("/=") + 1) == file; };
      for (const ProcessId candidate : candidates) {
        if (const std::string arguments = reader->arguments(candidate.pid);
            std::ranges::any_of(split(arguments, '\0'), names_it))
          return candidate;
      }
      return std::nullopt;
    };
    thread_.run(find_oldest, [this, id, job = environment.job().key](std::optional<ProcessId> kernel) {
      if (!kernel) return;
      kernels_.push_back({job, {.process = *kernel, .kernel = id}});
      wake_();
    });
  }
}

bool GuestFinder::may_find_container(const Environment& environment, Duration searched) const {
  return environment.booking().expects_container() && has_young_containers_ &&
         searched < (reads_tickets_ ? kLongestQuiet : kTimeToShowTicket);
}

/// The table knows containers only while there is a ticket.
GuestFinder::Containers GuestFinder::containers() const {
  Containers found;
  for (const auto& [pid, process] : processes_.all()) {
    if (process.container && !process.container->empty()) found[*process.container].insert(process.id);
  }
  return found;
}

}  // namespace gpuyard
