#pragma once

#include "base/time.h"
#include "cli/launch/link.h"
#include "cli/launch/login.h"
#include "cli/launch/order.h"

namespace gpuyard {

/// What every order has in common on the host: the login, and the talk with the user's computer through the relay.
class OrderHolder {
 public:
  OrderHolder(const Order& order, UniqueFd relay) : order_(order), relay_(std::move(relay)) {}

  [[nodiscard]] const Order& order() const { return order_; }
  [[nodiscard]] const LoginShell& shell() const { return shell_; }
  [[nodiscard]] std::vector<std::string> command() const;

  /// Reads the login files, and enters the user's directory.
  void settle_in();
  /// The order's booking, within what this login is kept to.
  [[nodiscard]] BookRequest booking() const;

  void tell(LinkFrame frame, std::string_view body = "") const;
  /// For the user, if this host is the one that is chosen.
  void remark(std::string text) { remarks_.push_back(std::move(text)); }
  /// Waits for up to `pause` for the connection to end. Only before `await_start`.
  [[nodiscard]] bool user_has_left(Duration pause) const;
  /// Says that this host is ready, and waits for the word to start. Throws Failure if that does not come.
  void await_start() const;
  /// The last that the relay hears.
  void tell_started(const Started& started);
  void refuse(const Error& why) const;

 private:
  const Order& order_;
  UniqueFd relay_;
  LoginShell shell_ = LoginShell::own();
  std::vector<std::string> remarks_;
};

}  // namespace gpuyard
