#include "cli/launch/remote_start.h"

#include "base/child.h"
#include "cli/booking/run_command.h"
#include "cli/launch/booked_shell.h"
#include "cli/launch/host_submission.h"
#include "cli/launch/order_holder.h"
#include "cli/reports/report_text.h"
#include "cli/shell/shell_variables.h"
#include "cli/submit/runner.h"

namespace gpuyard {
namespace {

[[noreturn]] void book_and_run(OrderHolder& holder) {
  const Order& order = holder.order();
  const std::vector<std::string> command = holder.command();
  const BookRequest wanted = holder.booking();
  Client client;
  const Grant grant =
      await_grant(client,
                  command.empty() ? request_line(activation_for(wanted)) : request_line(booking_for(command, wanted)),
                  [&](const std::string& text, bool in_line) {
                    holder.tell(in_line ? LinkFrame::kInLine : LinkFrame::kNote, text);
                  })
          .or_throw();
  holder.await_start();
  if (!command.empty()) {
    if (const auto watched = have_owner_told(client.locations(), grant.id); !watched)
      holder.remark(watched.error().message);
  }
  holder.tell_started({grant.id, grant.url, grant.environment ? attached_labels(*grant.environment) : ""});
  if (command.empty()) become_booked_shell(holder.shell(), grant, order.mark_prompt);
  run_booked(client, grant, command, tunnel_through(order.ssh_target, grant.url));
}

}  // namespace

void become_gpuyard(std::vector<std::string> words) {
  words.insert(words.begin(), "gpuyard");
  ::execv(kThisProgram, exec_list(words).data());
  throw Failure{fail_errno("cannot start gpuyard")};
}

int start_remote_job(const Order& order, UniqueFd relay) {
  OrderHolder holder{order, std::move(relay)};
  try {
    holder.settle_in();
    if (order.is_errand) {
      holder.await_start();
      holder.tell_started({});
      become_gpuyard(holder.command());
    }
    if (!order.submits()) book_and_run(holder);
    submit_order(holder);
    return 0;
  } catch (const Failure& failure) {
    holder.refuse(failure.error);
  } catch (const std::exception& error) {
    holder.refuse({Fault::kUnavailable, error.what()});
  }
  return kRefusedStatus;
}

}  // namespace gpuyard
