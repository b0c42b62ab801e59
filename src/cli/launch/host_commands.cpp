// `internal-launch`: what `remote run`, `remote activate` and `remote stop` ask of a host.

#include <fcntl.h>

#include <csignal>

#include "base/child.h"
#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/booking/booking.h"
#include "cli/launch/launch_commands.h"
#include "cli/launch/login.h"
#include "cli/launch/order.h"
#include "cli/launch/relay.h"
#include "cli/output.h"
#include "probe/signals.h"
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

/// The holder is spared, so that it writes the report.
int signal_own_run(const std::string& id, int signal) {
  const auto job = Client{}.ask_for<Grant>(EnvironmentRequest{{.id = id}, true}).or_throw();
  const EnvironmentStatus environment = job.environment.value_or(EnvironmentStatus{});
  if (environment.uid != own_uid())
    throw Failure{fail(Fault::kForbidden, "job {} is {}'s: name one of your own", job.id, environment.user)};
  if (!environment.is_run)
    throw Failure{fail(Fault::kInvalid, "job {0} is a shell's: leave it, or use `gpuyard release {0}` there", job.id)};
  if (!job.members || !job.member_start_ticks)
    throw Failure{fail(Fault::kUnavailable, "this host's daemon is older than its gpuyard: restart it")};
  for (std::size_t at = 0; at < job.members->size(); ++at) {
    const ProcessId member{job.members->at(at), job.member_start_ticks->at(at)};
    if (std::ranges::count(environment.holders, member.pid) > 0) continue;
    // What the job started through sudo is not ours to signal, and sudo passes the signal on.
    if (const auto sent = signal_process(member, signal); !sent) say("{}", sent.error().message);
  }
  print(fmt::format("Sent {} to the processes of job {}.\n", signal_name(signal), job.id));
  return 0;
}

}  // namespace

int launch_main(std::span<const std::string> words) {
  const std::string verb = words.empty() ? "" : words.front();
  if (verb == "offer") return print_offer();
  if (verb == "serve") return serve_launch();
  if (verb == "login" && words.size() == 2) return record_login(words[1]);
  if ((verb == "stop" || verb == "kill") && words.size() == 2)
    return signal_own_run(words[1], verb == "kill" ? SIGKILL : SIGTERM);
  throw Failure{fail(Fault::kInvalid, "this gpuyard ({}) cannot {}: upgrade it", GPUYARD_VERSION, quote(verb))};
}

}  // namespace gpuyard
