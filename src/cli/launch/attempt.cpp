#include "cli/launch/attempt.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "base/child.h"
#include "base/log.h"
#include "base/text.h"
#include "remote/question.h"
#include "remote/ssh.h"

namespace gpuyard {
namespace {

// For the login files, and a driver that is still starting.
constexpr Duration kTimeToBook = 150s;

std::vector<std::string> launch_command(const Candidate& candidate) {
  static const std::vector<std::string> kOptions{"-T", "-oBatchMode=yes", "-oServerAliveInterval=15",
                                                 "-oExitOnForwardFailure=no"};
  const Offer& offer = candidate.offer;
  return ssh_command(candidate.host, kOptions,
                     fmt::format("{}exec {} internal-launch serve",
                                 offer.socket ? "export GPUYARD_SOCKET=" + shell_word(*offer.socket) + "; " : "",
                                 shell_word(offer.program)));
}

}  // namespace

Attempt::Attempt(const Candidate& candidate, Order order, Duration time_to_connect)
    : host_(candidate.host),
      order_(std::move(order)),
      deadline_(instant_now() + time_to_connect),
      ssh_errors_(::memfd_create("ssh", MFD_CLOEXEC)) {
  order_.ssh_target = ssh_destination(host_);
  auto [its_input, to_it] = open_pipe().or_throw();
  auto [from_it, its_output] = open_pipe().or_throw();
  link_.emplace(std::move(from_it), std::move(to_it), kLaunchGreeting);
  ssh_ = raw(start_ssh(launch_command(candidate), {its_input.get(), its_output.get(), ssh_errors_.get()}));
}

Attempt::~Attempt() { end_ssh(); }

int Attempt::end_ssh() {
  if (ssh_ == 0) return 0;
  ::kill(ssh_, SIGKILL);
  return await_child(Pid{std::exchange(ssh_, 0)});
}

std::string Attempt::last_words() {
  // It closes its output a moment before it says why.
  siginfo_t ended{};
  for (const Instant began = instant_now(); ssh_ > 0 && ended.si_pid == 0 && instant_now() - began < 1s;) {
    std::this_thread::sleep_for(10ms);
    ::waitid(P_PID, static_cast<id_t>(ssh_), &ended, WEXITED | WNOHANG | WNOWAIT);
  }
  const int status = end_ssh();
  ::lseek(ssh_errors_.get(), 0, SEEK_SET);
  return connection_problem(host_, read_rest(ssh_errors_).value_or(""), status);
}

void Attempt::move_to(Stage stage, std::string why_not) {
  stage_ = stage;
  why_not_ = std::move(why_not);
  deadline_ = instant_now() + kTimeToBook;
}

void Attempt::take(const Message& message) {
  if (message.frame == LinkFrame::kNote || message.frame == LinkFrame::kInLine)
    say("{}: {}", host_.name(), printable(message.body));
  if (message.frame == LinkFrame::kInLine) move_to(Stage::kInLine);
  if (message.frame == LinkFrame::kGranted) move_to(Stage::kGranted);
  if (message.frame == LinkFrame::kFault) fault_ = from_name<Fault>(message.body).value_or(fault_);
  if (message.frame == LinkFrame::kRefused) move_to(Stage::kRefused, message.body);
  if (message.frame == LinkFrame::kEnded) move_to(Stage::kFailed, "gpuyard was killed on that host");
  if (message.frame != LinkFrame::kStarted) return;
  started_ = from_json<Started>(message.body);
  move_to(Stage::kStarted);
}

void Attempt::advance() {
  link_->read();
  if (stage_ == Stage::kConnecting && link_->greeted()) {
    link_->send(LinkFrame::kOrder, to_json(order_, Json::Times::kExact));
    move_to(Stage::kAsked);
  }
  link_->write();
  while (stage_ < Stage::kStarted) {
    const auto message = link_->next();
    if (!message) break;
    take(*message);
  }
  if (stage_ >= Stage::kStarted) return;
  if (link_->closed()) {
    move_to(Stage::kFailed, last_words());
  } else if (stage_ != Stage::kInLine && instant_now() > deadline_) {
    move_to(Stage::kFailed,
            stage_ == Stage::kConnecting ? "no answer in time; --timeout allows more" : "it has stopped answering");
  }
}

void Attempt::await_outcome() {
  while (stage_ < Stage::kGranted) {
    std::array watched{link_->readable(), link_->writable()};
    ::poll(watched.data(), watched.size(), 200);
    advance();
  }
}

void Attempt::start() {
  link_->send(LinkFrame::kStart);
  move_to(Stage::kAsked);
  await_outcome();
}

}  // namespace gpuyard
