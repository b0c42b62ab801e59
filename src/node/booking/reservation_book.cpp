#include "node/booking/reservation_book.h"

#include "base/text.h"
#include "share/planning.h"
#include "share/reservations.h"

namespace gpuyard {
namespace {

constexpr std::size_t kLongestReservationName = 200;

struct SavedReservation {
  Reservation reservation;
  GpuChoice choice;
  ProcessId asker;
};

void describe(Json& json, SavedReservation& saved) {
  describe(json, saved.reservation);
  json("choice", saved.choice);
  json("asker", saved.asker);
}

std::string reservation_setting(const std::string& id) {
  return fmt::format("{}/{}", ReservationBook::kSettingsFolder, id);
}

std::vector<std::string> notes_on_reservation(const Reservation& reservation, const NodeStatus& node) {
  std::vector<std::string> notes;
  for (const GpuStatus& gpu : node.gpus) {
    if (!reservation.has(gpu.uuid) || is_clear_for(reservation, gpu, node.time)) continue;
    notes.push_back(fmt::format(
        "GPU {} may still be in use at the start, and no job is stopped for a reservation: {} moves to another GPU if "
        "one comes free first",
        gpu_label(gpu.index, gpu.mig_slot), reservation.id));
  }
  return notes;
}

Action giving_back(const Reservation& reservation, WallTime now, Duration grace) {
  return {{.time = now,
           .rule = Rule::kReservation,
           .action = Measure::kTookBack,
           .uid = reservation.uid,
           .user = reservation.user,
           .text = fmt::format("gave back reservation {}, which had not been used for {}", reservation.id,
                               duration_text(grace))}};
}

}  // namespace

ReservationBook::ReservationBook(const Host& host, const Users& users, Archive& archive,
                                 std::span<const std::string> saved, std::int64_t last_number)
    : host_(host), users_(users), archive_(archive), last_number_(last_number) {
  for (const std::string& text : saved) {
    auto [reservation, choice, asker] = from_json<SavedReservation>(text);
    // Nobody could use it while there was no daemon, so its grace starts anew.
    add(std::move(reservation), {std::move(choice), asker, host.date()});
  }
}

void ReservationBook::add(Reservation reservation, Detail detail) {
  details_[reservation.id] = std::move(detail);
  const auto place = std::ranges::upper_bound(reservations_, reservation.from, {}, &Reservation::from);
  reservations_.insert(place, std::move(reservation));
}

void ReservationBook::erase(const std::string& id) {
  details_.erase(id);
  std::erase_if(reservations_, [&](const Reservation& one) { return one.id == id; });
}

ReservationBook::Settings::value_type ReservationBook::setting_of(const Reservation& reservation) const {
  const Detail& detail = details_.at(reservation.id);
  return {reservation_setting(reservation.id),
          to_json(SavedReservation{reservation, detail.choice, detail.asker}, Json::Times::kExact)};
}

/// What a failed commit leaves staged would be written by the next one, so `if_failed` is staged in its place.
void ReservationBook::save(Settings settings, Settings if_failed, std::function<void(Result<>)> done) {
  archive_.submit(
      [settings = std::move(settings), if_failed = std::move(if_failed)](History& history) {
        for (const auto& [name, value] : settings) history.settings().stage(name, value);
        try {
          history.commit();
        } catch (...) {
          for (const auto& [name, value] : if_failed) history.settings().stage(name, value);
          throw;
        }
      },
      std::move(done));
}

void ReservationBook::reserve(Uid user, ProcessId asker, const ReserveRequest& request, const NodeStatus& node,
                              std::function<void(Result<Reserved>)> done) {
  check_choice(request);
  const WallTime from = request.from.value_or(node.time);
  const std::string name = valid_utf8(request.name, kLongestReservationName);
  for (const Reservation& known : reservations_) {
    const Detail& detail = details_.at(known.id);
    if (known.uid != user || detail.asker != asker || detail.ending || (request.from && known.from != from) ||
        known.until - known.from != request.length || known.name != name || known.uuids.size() != request.gpus ||
        detail.choice != request)
      continue;
    return archive_.after_earlier_work([this, known, done = std::move(done)] {
      if (details_.contains(known.id)) return done(Reserved{known});
      done(fail(Fault::kUnavailable, "the reservation could not be saved: ask again"));
    });
  }
  const Reservation wanted{.id = fmt::format("r{}", last_number_ + 1),
                           .uid = user,
                           .user = users_.account_of(user).user,
                           .name = name,
                           .from = from,
                           .until = from + request.length};
  const Reservation made = plan_reservation(wanted, {request, request.gpus}, node.gpus, {node.time, reservations_},
                                            users_.assumed_quota_of(user), users_.limits())
                               .or_throw();
  ++last_number_;
  add(made, {request, asker, node.time});
  save({setting_of(made), {kLastIdSetting, std::to_string(last_number_)}},
       {{reservation_setting(made.id), std::nullopt}},
       [this, reply = Reserved{made, notes_on_reservation(made, node)}, done = std::move(done)](const Result<>& saved) {
         if (saved) return done(reply);
         erase(reply.reservation.id);
         // It may have moved meanwhile, which staged it again.
         save({{reservation_setting(reply.reservation.id), std::nullopt}}, {}, [](const Result<>& /*saved*/) {});
         done(saved.error());
       });
}

std::vector<const Reservation*> ReservationBook::named_by(Uid user, const UnreserveRequest& request,
                                                          bool sees_all) const {
  if (!request.id && !request.name && !request.all)
    throw Failure{fail(Fault::kInvalid, "say which reservation is to end: give its id, its name, or all")};
  std::vector<const Reservation*> named;
  if (!request.id) {
    for (const Reservation& one : reservations_) {
      if (one.uid == user && (!request.name || one.name == *request.name)) named.push_back(&one);
    }
    return named;
  }
  const auto found = std::ranges::find(reservations_, lower_case(trim(*request.id)), &Reservation::id);
  if (found == reservations_.end() || (found->uid != user && !sees_all))
    throw Failure{fail(Fault::kNotFound, "there is no reservation {}: `gpuyard gpus` lists them", quote(*request.id))};
  if (found->uid != user && user != kRoot) {
    throw Failure{fail(Fault::kForbidden, "reservation {} is {}'s: only its owner or root can end it", found->id,
                       printable(found->user))};
  }
  return {&*found};
}

void ReservationBook::unreserve(Uid user, const UnreserveRequest& request, bool sees_all,
                                std::function<void(Result<Unreserved>)> done) {
  Unreserved ended;
  Settings removals;
  Settings before;
  for (const Reservation* one : named_by(user, request, sees_all)) {
    ended.reservations.push_back(one->id);
    removals[reservation_setting(one->id)] = std::nullopt;
    before.insert(setting_of(*one));
    details_.at(one->id).ending = true;
  }
  if (removals.empty()) return done(std::move(ended));
  save(std::move(removals), std::move(before), [this, ended, done = std::move(done)](const Result<>& saved) {
    for (const std::string& id : ended.reservations) {
      if (const auto detail = details_.find(id); detail != details_.end()) detail->second.ending = false;
      if (saved) erase(id);
    }
    if (!saved) return done(saved.error());
    done(ended);
  });
}

Actions ReservationBook::tend(const NodeStatus& node, std::span<const Waiter> waiters) {
  const Duration grace = users_.limits().reservation_grace;
  Actions notices;
  Settings changes;
  std::vector<std::string> over;
  for (Reservation& one : reservations_) {
    Detail& detail = details_.at(one.id);
    if (detail.ending) continue;
    // A driver that is starting lists only the cards that have answered so far.
    if (auto moved = node.driver.starting ? std::nullopt
                                          : moved_reservation(one, detail.choice, node.gpus, {node.time, reservations_},
                                                              users_.assumed_quota_of(one.uid))) {
      one = std::move(*moved);
      changes.insert(setting_of(one));
    }
    if (node.time < one.from) continue;
    const bool owner_waits = std::ranges::any_of(
        waiters, [&](const Waiter& waiter) { return waiter.present && waiter.asker.uid == one.uid; });
    // While the driver lists no GPU, nothing shows whether it is used.
    if (node.gpus.empty() || is_in_use(one, node.gpus, owner_waits, node.time)) detail.last_used = node.time;
    const bool is_unused = node.time - std::max(one.from, detail.last_used) >= grace;
    if (is_unused && node.time < one.until) notices.push_back(giving_back(one, node.time, grace));
    if (is_unused || node.time >= one.until) over.push_back(one.id);
  }
  for (const std::string& id : over) {
    changes[reservation_setting(id)] = std::nullopt;
    erase(id);
  }
  // These changes stand whatever the disk does, and the next commit tries again.
  if (!changes.empty()) save(std::move(changes), {}, [](const Result<>& /*saved*/) {});
  return notices;
}

}  // namespace gpuyard
