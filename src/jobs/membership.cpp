#include "jobs/membership.h"

#include <map>
#include <unordered_set>

namespace gpuyard {
namespace {

class Lineage {
 public:
  Lineage(const Processes& processes, std::span<const Ties> all, const Members& before, Pid daemon,
          const std::set<ProcessId>& apart)
      : processes_(processes), before_(before), daemon_(daemon), apart_(apart) {
    for (const Ties& ties : all) {
      by_key_[ties.job] = &ties;
      by_id_[ties.id] = &ties;
      for (const Holder& holder : ties.holders) holders_[holder.process.pid] = {&holder, &ties};
      for (const ProcessId leaver : ties.leavers) left_.emplace(leaver, &ties);
      for (const Birthmark& mark : ties.birthmarks) {
        if (mark.session != Pid{}) by_session_.emplace(mark.session, Marked{&mark, &ties});
        if (mark.group != Pid{}) by_group_.emplace(mark.group, Marked{&mark, &ties});
        if (mark.image != 0 && !mark.image_is_shared) by_image_.emplace(mark.image, Marked{&mark, &ties});
      }
    }
    for (const auto& [pid, member] : before) {
      if (const Ties* ties = live(member.job); ties != nullptr && find(pid) == nullptr) note_ended(member, *ties);
    }
  }

  [[nodiscard]] const Ties* environment_of(const Process& process) {
    const Ties* found = nullptr;
    bool met_holder = false;
    bool met_parent = false;
    std::optional<std::uint64_t> child_born;
    std::vector<const Ties*> barred;
    const auto is_open = [&](const Ties* ties) { return std::ranges::count(barred, ties) == 0; };
    walk_up(process, std::bind_front(&Lineage::find, this), [&](const Process& ancestor) {
      if (ancestor.id.pid == daemon_ || outsiders_.contains(ancestor.id.pid)) return false;
      for (auto [left, end] = left_.equal_range(ancestor.id); left != end; ++left) barred.push_back(left->second);
      const auto held = holders_.find(ancestor.id.pid);
      if (held != holders_.end() && held->second.holder->process == ancestor.id) {
        met_holder = true;
        const bool born_inside = !child_born || *child_born >= held->second.holder->since_ticks;
        if (born_inside && is_open(held->second.ties)) {
          found = held->second.ties;
          return false;
        }
      } else if (apart_.contains(ancestor.id)) {
        return false;
      } else if (found == nullptr) {
        if (const Ties* ties = tied_by_itself(ancestor); is_open(ties)) found = ties;
      }
      met_parent = child_born.has_value();
      child_born = ancestor.id.start_ticks;
      return true;
    });
    if (found == nullptr && !met_holder && barred.empty() && met_parent) outsiders_.insert(process.parent);
    return found;
  }

 private:
  struct Held {
    const Holder* holder;
    const Ties* ties;
  };

  struct Marked {
    const Birthmark* mark;
    const Ties* ties;
  };

  [[nodiscard]] const Process* find(Pid pid) const {
    const auto found = processes_.find(pid);
    return found == processes_.end() ? nullptr : &found->second;
  }

  [[nodiscard]] const Ties* live(JobKey job) const {
    const auto found = by_key_.find(job);
    return found == by_key_.end() ? nullptr : found->second;
  }

  /// A holder's image is left to its birthmark, which knows when it joined and whether others have that image too.
  void note_ended(const Member& member, const Ties& ties) {
    const auto is_marked = [&](const Birthmark& mark) {
      return mark.holder == member.process || (mark.image_is_shared && mark.image == member.image);
    };
    if (member.image != 0 && std::ranges::none_of(ties.birthmarks, is_marked)) ended_images_[member.image] = &member;
  }

  /// Whatever its ancestors are.
  [[nodiscard]] const Ties* tied_by_itself(const Process& process) const {
    if (const auto named = by_id_.find(process.claimed_job);
        named != by_id_.end() && named->second->owner == process.uid)
      return named->second;
    if (const auto earlier = before_.find(process.id.pid);
        earlier != before_.end() && earlier->second.process == process.id)
      return live(earlier->second.job);
    const Process* parent = find(process.parent);
    if (process.forked && (parent == nullptr || parent->image != process.image)) {
      if (const Ties* ties = marked(by_image_.equal_range(process.image), process)) return ties;
      const auto ended = ended_images_.find(process.image);
      if (ended != ended_images_.end() && process.id > ended->second->process) return live(ended->second->job);
    }
    const bool is_orphan =
        process.session != process.id.pid && (parent == nullptr || parent->session != process.session);
    if (!is_orphan) return nullptr;
    if (const Ties* ties = by_its_mark(by_group_, process.group, process)) return ties;
    if (by_session_.contains(process.session)) return by_its_mark(by_session_, process.session, process);
    const Process* leader = find(process.session);
    const auto member = before_.find(process.session);
    const bool was_led_by_member =
        member != before_.end() && (leader == nullptr || leader->id == member->second.process);
    return was_led_by_member ? live(member->second.job) : nullptr;
  }

  /// `number` is that of the orphan's session or process group.
  [[nodiscard]] const Ties* by_its_mark(const std::multimap<Pid, Marked>& all, Pid number,
                                        const Process& orphan) const {
    const auto marks = all.equal_range(number);
    if (marks.first == marks.second) return nullptr;
    // A leader that is younger than the holder has begun another one of the same number.
    const Process* leader = find(number);
    return leader != nullptr && leader->id > marks.first->second.mark->holder ? nullptr : marked(marks, orphan);
  }

  /// The holder that joined last before the orphan's birth is the likeliest.
  template <class Range>
  static const Ties* marked(Range marks, const Process& orphan) {
    const std::uint64_t born = orphan.id.start_ticks;
    const Marked* best = nullptr;
    for (auto entry = marks.first; entry != marks.second; ++entry) {
      const Birthmark& mark = *entry->second.mark;
      const bool fits = born >= mark.since_ticks && born <= mark.until_ticks.value_or(born);
      if (fits && (best == nullptr || mark.since_ticks > best->mark->since_ticks)) best = &entry->second;
    }
    return best == nullptr ? nullptr : best->ties;
  }

  const Processes& processes_;
  const Members& before_;
  Pid daemon_;
  const std::set<ProcessId>& apart_;
  std::unordered_set<Pid> outsiders_;  // Neither they nor their ancestors have a tie, so walks can end there.
  std::unordered_map<JobKey, const Ties*> by_key_;
  std::unordered_map<std::string_view, const Ties*> by_id_;
  std::unordered_map<Pid, Held> holders_;
  std::multimap<ProcessId, const Ties*> left_;
  std::multimap<Pid, Marked> by_session_;
  std::multimap<Pid, Marked> by_group_;
  std::multimap<std::uint64_t, Marked> by_image_;
  std::map<std::uint64_t, const Member*>
      ended_images_;  // Of the members that have just gone, and may have forked first.
};

}  // namespace

Members assign_members(const Processes& processes, std::span<const Ties> ties, const Members& before, Pid daemon,
                       const std::set<ProcessId>& apart) {
  std::unordered_map<std::string_view, JobKey> containers;
  for (const Ties& one : ties) {
    for (const ContainerTicket& ticket : one.tickets) {
      if (!ticket.container.empty()) containers[ticket.container] = one.job;
    }
  }
  Lineage lineage{processes, ties, before, daemon, apart};
  Members members;
  for (const auto& [pid, process] : processes) {
    const auto contained = process.container ? containers.find(*process.container) : containers.end();
    if (contained != containers.end()) {
      members[pid] = {process.id, contained->second, process.image};
    } else if (const Ties* found = lineage.environment_of(process)) {
      members[pid] = {process.id, found->job, process.image};
    }
  }
  return members;
}

}  // namespace gpuyard
