#pragma once

#include "service/accounts.h"
#include "service/archive.h"

namespace gpuyard {

/// The uids of those whom the admin has exempted. The wall must have them all in advance, and a user directory can take
/// minutes to list a group. So the last answer is kept in the history, for the next daemon to start with.
class ExemptUsers {
 public:
  static constexpr const char* kSetting = "exempt_uids";

  ExemptUsers(EventLoop loop, Accounts& accounts, Archive& archive, std::string saved, EventLoop::Task wake)
      : loop_(std::move(loop)),
        accounts_(accounts),
        archive_(archive),
        saved_(std::move(saved)),
        wake_(std::move(wake)) {}

  /// Starts a look-up if one is due. Until its answer, the earlier one holds.
  void follow(const Roll& names);
  /// Absent until there is any answer.
  [[nodiscard]] const std::optional<std::vector<Uid>>& uids() const { return uids_; }

 private:
  void take(const std::optional<std::vector<Uid>>& answer);

  EventLoop loop_;
  Accounts& accounts_;
  Archive& archive_;
  std::string saved_;
  EventLoop::Task wake_;
  std::optional<Roll> names_;
  std::optional<std::vector<Uid>> uids_;
  Instant next_look_up_;
};

}  // namespace gpuyard
