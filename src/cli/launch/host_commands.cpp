// `internal-launch`: what the commands that start and end jobs on a pool ask of a host.

#include <fcntl.h>

#include "base/child.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/booking/booking.h"
#include "cli/launch/launch_commands.h"
#include "cli/launch/login.h"
#include "cli/launch/order.h"
#include "cli/launch/relay.h"
#include "cli/launch/remote_start.h"
#include "cli/output.h"
#include "remote/offer.h"

namespace gpuyard {
namespace {

int print_offer() {
  const auto order = from_json<Order>(read_rest(UniqueFd{::dup(STDIN_FILENO)}).value_or(""));
  const BookRequest& wanted = order.booking;
  Demand demand{static_cast<const GpuChoice&>(wanted), wanted.gpus};
  if (wanted.gpu_memory) demand.fraction = parse_size(*wanted.gpu_memory).or_throw();
  Offer offer = make_offer(Client{}.ask_for<Sharing>(SharingRequest{}).or_throw(), demand, wanted.time, own_uid());
  offer.has_directory = ::access(order.directory.bytes.c_str(), X_OK) == 0;
  offer.program = program_folder() + "/gpuyard";
  offer.socket = environment_variable("GPUYARD_SOCKET");
  print(to_json(offer));
  return 0;
}

[[noreturn]] void run_as_user(std::vector<std::string> words) {
  if (const auto login = log_in(LoginShell::own())) adopt(*login);
  become_gpuyard(std::move(words));
}

}  // namespace

int launch_main(std::span<const std::string> words) {
  const std::string verb = words.empty() ? "" : words.front();
  // A version that lacks the second verb would ignore half of such an order.
  if (verb == "offer" || verb == "offer-to-submit") return print_offer();
  if (verb == "serve") return serve_launch();
  if (verb == "login" && words.size() == 2) return record_login(words[1]);
  if (verb == "as-user") run_as_user({words.begin() + 1, words.end()});
  // What `remote stop` of 0.1.0 asks.
  if (verb == "stop" && words.size() == 2) run_as_user({"cancel", "--", words[1]});
  if (verb == "kill" && words.size() == 2) run_as_user({"cancel", "--kill", "--", words[1]});
  throw Failure{fail(Fault::kInvalid, "this gpuyard ({}) cannot {}: upgrade it", GPUYARD_VERSION, quote(verb))};
}

}  // namespace gpuyard
