#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <variant>

namespace gpuyard {

/// What kind of failure it is, for exit statuses, HTTP statuses and programs on the socket.
enum class Fault { kInvalid, kNotFound, kForbidden, kRefused, kUnavailable, kStarting, kExpired, kPending };

/// A failure that the caller can act on. The message says what failed, on what, and what to do next.
struct Error {
  Fault fault = Fault::kUnavailable;
  std::string message;
};

template <class... Args>
Error fail(Fault fault, fmt::format_string<Args...> text, Args&&... args) {
  return {fault, fmt::format(text, std::forward<Args>(args)...)};
}

inline std::string errno_text(int number = errno) { return std::generic_category().message(number); }

/// The text, followed by what errno says.
template <class... Args>
Error fail_errno(fmt::format_string<Args...> text, Args&&... args) {
  const int number = errno;
  return {Fault::kUnavailable, fmt::format(text, std::forward<Args>(args)...) + ": " + errno_text(number)};
}

/// An error on its way to the one catch of a command, a request or a sampling pass.
struct Failure : std::exception {
  explicit Failure(Error cause) : error(std::move(cause)) {}
  [[nodiscard]] const char* what() const noexcept override { return error.message.c_str(); }
  Error error;
};

template <class T = std::monostate>
class [[nodiscard]] Result {
 public:
  Result() = default;
  Result(T value) : state_(std::move(value)) {}
  Result(Error error) : state_(std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  [[nodiscard]] const Error& error() const { return std::get<1>(state_); }

  /// For callers whose only answer to an error is to give up the whole command or request.
  T or_throw() && {
    if (!*this) throw Failure{error()};
    return std::move(**this);
  }

 private:
  std::variant<T, Error> state_;
};

}  // namespace gpuyard
