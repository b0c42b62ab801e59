#pragma once

#include "cli/launch/link.h"
#include "cli/launch/order.h"
#include "formats/host_list.h"
#include "remote/offer.h"

namespace gpuyard {

struct Candidate {
  PoolHost host;
  Offer offer;
};

/// One connection, on which a host is asked to book. Ending it gives up the place in line or the booking.
class Attempt {
 public:
  enum class Stage { kConnecting, kAsked, kInLine, kGranted, kStarted, kRefused, kFailed };

  Attempt(const Candidate& candidate, Order order, Duration time_to_connect);
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt();

  /// Takes in what has come, without waiting. The host's notes go to stderr.
  void advance();
  /// Advances until the stage is one of those from kGranted on.
  void await_outcome();
  /// After kGranted. From here on the command may have run, unless the stage becomes kRefused.
  void start();

  [[nodiscard]] const PoolHost& host() const { return host_; }
  [[nodiscard]] Stage stage() const { return stage_; }
  [[nodiscard]] const std::string& why_not() const { return why_not_; }
  [[nodiscard]] Fault fault() const { return fault_; }
  [[nodiscard]] const Started& started() const { return started_; }
  Link& link() { return *link_; }
  /// What ssh says about a link that has closed.
  std::string last_words();

 private:
  void take(const Message& message);
  void move_to(Stage stage, std::string why_not = "");
  int end_ssh();

  PoolHost host_;
  Order order_;
  Stage stage_ = Stage::kConnecting;
  Instant deadline_;
  std::string why_not_;
  Fault fault_ = Fault::kRefused;
  Started started_;
  UniqueFd ssh_errors_;
  pid_t ssh_ = 0;
  std::optional<Link> link_;
};

}  // namespace gpuyard
