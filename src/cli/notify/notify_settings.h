#pragma once

#include <set>

#include "base/json.h"

namespace gpuyard {

/// In the order in which they can happen to one job.
enum class NoticeEvent { kWarning, kHang, kFail, kEnd };

constexpr auto names(NoticeEvent /*unused*/) {
  return std::to_array<Named<NoticeEvent>>({{NoticeEvent::kWarning, "warning"},
                                            {NoticeEvent::kHang, "hang"},
                                            {NoticeEvent::kFail, "fail"},
                                            {NoticeEvent::kEnd, "end"}});
}

/// The `[notify]` table of a user's own configuration.
struct NotifySettings {
  std::string command;  // For `sh -c`. Empty if the user wants no notices.
  std::set<NoticeEvent> on{NoticeEvent::kWarning, NoticeEvent::kHang, NoticeEvent::kFail, NoticeEvent::kEnd};
  bool each_task = false;
};

/// From the text of a whole file, whose other tables it passes over.
Result<NotifySettings> parse_notify_settings(std::string_view text);
/// From this user's file, which need not exist.
Result<NotifySettings> own_notify_settings();

}  // namespace gpuyard
