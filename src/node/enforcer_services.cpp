#include "node/enforcer_services.h"

namespace gpuyard {

Enforcer::Services enforcer_services(Node& node, Accounts& accounts, Archive& archive) {
  Bookings& bookings = node.bookings();
  return {
      .anything_to_watch =
          [&node] {
            const auto is_used = [](const Gpu& gpu) {
              return gpu.reading && gpu.reading->processes && !gpu.reading->processes->empty();
            };
            return node.has_environments() || std::ranges::any_of(node.last_driver().gpus, is_used);
          },
      .sharing = [&node] { return node.sharing(); },
      .account = [&accounts](Uid user) -> const Account& { return accounts.of(user); },
      .quota = [&bookings](Uid user) { return bookings.quota_of(user); },
      .members = [&bookings](const std::string& job) { return bookings.members(job); },
      .note = [&bookings](const std::string& job, std::string_view kind,
                          std::string text) { bookings.note(job, kind, std::move(text)); },
      .take_back = [&bookings](const std::string& job, const std::string& uuid) { bookings.take_back(job, uuid); },
      .release = [&bookings](const std::string& job, std::string remark) { bookings.release(job, std::move(remark)); },
      .record =
          [&archive](const Incident& incident) {
            if (archive.stuck()) return;
            archive.submit([incident](History& history) {
              history.incidents().record(incident);
              return "";
            });
          }};
}

}  // namespace gpuyard
