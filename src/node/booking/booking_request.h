#pragma once

#include <variant>

#include "api/sharing_messages.h"
#include "server/control_server.h"

namespace gpuyard {

/// A request that changes bookings, on its way to its answer.
struct BookingRequest {
  using Body = std::variant<BookRequest, ActivateRequest, ConfigureRequest, AttachRequest, DetachRequest, ExtendRequest,
                            ContainerRequest, DeactivateRequest, ReleaseRequest>;
  /// The last two kinds get Departures.
  using Answer = std::variant<Grant, Departures>;
  using Done = std::function<void(Result<Answer>)>;

  Caller caller;
  Body body;
  /// The id of the Slurm job that the caller is in; empty if there is none. An error if it needs one to have GPUs.
  Result<std::string> slurm_job;
  Done done;
  bool was_refused = false;  // It is asked once more when every job that has just lost its processes has ended.

  /// A job that wants no GPU, and one that only ends, do not wait for the driver.
  [[nodiscard]] bool needs_driver() const {
    if (const auto* book = std::get_if<BookRequest>(&body)) return book->gpus > 0 || !book->indices.empty();
    if (const auto* activate = std::get_if<ActivateRequest>(&body))
      return activate->gpus > 0 || !activate->indices.empty();
    return std::holds_alternative<ConfigureRequest>(body) || std::holds_alternative<AttachRequest>(body) ||
           std::holds_alternative<DetachRequest>(body);
  }

  /// Null unless it can wait in the queue.
  [[nodiscard]] const Terms* terms() const {
    if (const auto* book = std::get_if<BookRequest>(&body)) return book;
    return std::get_if<ActivateRequest>(&body);
  }
};

}  // namespace gpuyard
