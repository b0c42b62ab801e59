#pragma once

#include "node/booking/booking_commit.h"
#include "node/booking/grants.h"
#include "node/booking/request_planner.h"
#include "node/booking/waiting_room.h"

namespace gpuyard {

/// Takes the requests that change bookings to their answers: plan, wait or commit, and reply.
class Bookings {
 public:
  struct Parts {
    Host& host;
    Environments& environments;
    GpuSurvey& survey;
    const RequestPlanner& planner;
    BookingCommit& commit;
    WaitingRoom& waiting_room;
  };

  Bookings(Parts parts, GrantSettings settings, EventLoop::Task wake)
      : parts_(parts), settings_(std::move(settings)), wake_(std::move(wake)) {}

  /// The next step serves it.
  void add(BookingRequest request);
  /// Call first in a step. Answers the requests whose save has come back.
  void conclude(const Snapshot& snapshot);
  /// Call last in a step, when the ends of jobs are on their way to the disk. Serves the queue and then the new
  /// requests.
  void serve(const Snapshot& snapshot, const Schedule& schedule);

  [[nodiscard]] Grant look_up(const Caller& caller, const EnvironmentRequest& request, const Snapshot& snapshot) const;

 private:
  /// A request whose changes are being saved.
  struct Accepted {
    BookingRequest::Done done;
    BookingRequest::Answer answer;
  };

  void serve_one(BookingRequest request, const Snapshot& snapshot, const Schedule& schedule);
  RequestPlan plan_and_claim(const BookingRequest& request, const Snapshot& snapshot, const Schedule& schedule);
  void accept(BookingRequest request, const RequestPlan& plan, const Snapshot& snapshot);
  void refuse(BookingRequest request, const Error& error);
  [[nodiscard]] Departures::From departure_from(const std::string& job_id, const Snapshot& snapshot) const;
  void tell_departures(const BookingRequest::Done& done, Departures departures) const;

  Parts parts_;
  GrantSettings settings_;
  EventLoop::Task wake_;
  std::deque<BookingRequest> pending_;
  std::vector<Accepted> accepted_;
};

}  // namespace gpuyard
