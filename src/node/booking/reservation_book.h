#pragma once

#include "api/reservation_messages.h"
#include "node/enforcement/action.h"
#include "node/host.h"
#include "node/users.h"
#include "service/archive.h"
#include "share/queue.h"

namespace gpuyard {

/// The machine's reservations. Making or ending one is on disk before it is answered.
class ReservationBook {
 public:
  static constexpr std::string_view kSettingsFolder = "reservations";
  static constexpr const char* kLastIdSetting = "last_reservation";

  /// `saved` and `last_number` are what an earlier daemon left.
  ReservationBook(const Host& host, const Users& users, Archive& archive, std::span<const std::string> saved,
                  std::int64_t last_number);

  // These two throw Failure on a refusal.
  void reserve(Uid user, ProcessId asker, const ReserveRequest& request, const NodeStatus& node,
               std::function<void(Result<Reserved>)> done);
  void unreserve(Uid user, const UnreserveRequest& request, bool sees_all,
                 std::function<void(Result<Unreserved>)> done);

  /// Ends those that are over or unused, and moves those whose GPUs are not clear. Returns what owners are to be told.
  Actions tend(const NodeStatus& node, std::span<const Waiter> waiters);

  /// The earliest first. Valid until the next change.
  [[nodiscard]] std::span<const Reservation> all() const { return reservations_; }

 private:
  /// What is known of a reservation besides what everybody sees.
  struct Detail {
    GpuChoice choice;
    ProcessId asker;
    WallTime last_used;   // Or when this daemon came to know of it.
    bool ending = false;  // Its removal is being saved.
  };

  using Settings = std::map<std::string, std::optional<std::string>>;

  void add(Reservation reservation, Detail detail);
  void erase(const std::string& id);
  [[nodiscard]] Settings::value_type setting_of(const Reservation& reservation) const;
  void save(Settings settings, Settings if_failed, std::function<void(Result<>)> done);
  [[nodiscard]] std::vector<const Reservation*> named_by(Uid user, const UnreserveRequest& request,
                                                         bool sees_all) const;

  const Host& host_;
  const Users& users_;
  Archive& archive_;
  std::int64_t last_number_;  // The 3 of `r3`.
  std::vector<Reservation> reservations_;
  std::map<std::string, Detail> details_;
};

}  // namespace gpuyard
