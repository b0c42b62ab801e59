#include "daemon/view/errands.h"

namespace gpuyard {

void Errands::add(Errand errand) {
  if (const auto earlier = take(errand.name)) {
    errand.window = {std::min(errand.window.from, earlier->window.from),
                     std::max(errand.window.to, earlier->window.to)};
    errand.reason = std::min(errand.reason, earlier->reason);
  }
  order_.insert(rank_of(errand));
  by_name_[errand.name] = errand;
}

std::optional<Errand> Errands::take(const JobName& name) {
  auto entry = by_name_.extract(name);
  if (!entry) return std::nullopt;
  order_.erase(rank_of(entry.mapped()));
  return std::move(entry.mapped());
}

std::optional<Errand> Errands::take_next(const std::function<bool(const JobName&)>& may_start) {
  const auto next = std::ranges::find_if(order_, may_start, [](const Rank& rank) { return std::get<JobName>(rank); });
  return next == order_.end() ? std::nullopt : take(JobName{std::get<JobName>(*next)});
}

std::vector<JobName> Errands::with_id(const std::string& id) const {
  std::vector<JobName> names;
  for (auto entry = by_name_.lower_bound({id}); entry != by_name_.end() && entry->first.id == id; ++entry)
    names.push_back(entry->first);
  return names;
}

}  // namespace gpuyard
