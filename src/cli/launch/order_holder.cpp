#include "cli/launch/order_holder.h"

#include <sys/socket.h>

#include "base/log.h"
#include "cli/booking/booking.h"

namespace gpuyard {

std::vector<std::string> OrderHolder::command() const {
  std::vector<std::string> words;
  words.reserve(order_.command.size());
  for (const RawText& word : order_.command) words.push_back(word.bytes);
  return words;
}

/// Before booking: the files may name the daemon, and the time that they take is not the job's.
void OrderHolder::settle_in() {
  if (const auto login = log_in(shell_)) {
    order_.command.empty() ? adopt_daemon(*login) : adopt(*login);
  } else if (!order_.command.empty()) {
    remark("your login files did not finish without a terminal, so the command runs without them");
  }
  const std::string& wanted = order_.directory.bytes;
  const bool entered = ::chdir(wanted.c_str()) == 0;
  const std::string cause = errno_text();
  const std::string home = environment_variable("HOME").value_or("/");
  ::setenv("PWD", (entered ? wanted : home).c_str(), 1);
  if (!entered) remark(fmt::format("cannot enter {} ({}), so this starts in {}", wanted, cause, home));
}

BookRequest OrderHolder::booking() const {
  BookRequest request = order_.booking;
  request.among = slurm_gpus();
  request.visible = inherited_gpus();
  if (order_.server) request.name = order_.server->prepare();
  return request;
}

void OrderHolder::tell(LinkFrame frame, std::string_view body) const {
  const std::string bytes = framed(frame, body);
  ::send(relay_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

bool OrderHolder::user_has_left(Duration pause) const {
  pollfd readable{relay_.get(), POLLIN, 0};
  return ::poll(&readable, 1, static_cast<int>(pause / 1ms)) == 1;
}

void OrderHolder::await_start() const {
  // A laptop that sleeps in line keeps its connection, and must not keep a GPU.
  constexpr int kMillisecondsToStart = 20'000;
  tell(LinkFrame::kGranted);
  pollfd readable{relay_.get(), POLLIN, 0};
  char word = 0;
  if (::poll(&readable, 1, kMillisecondsToStart) == 1 && ::read(relay_.get(), &word, 1) == 1) return;
  throw Failure{{Fault::kRefused, "the GPUs were given back, since this computer did not answer when its turn came"}};
}

void OrderHolder::tell_started(const Started& started) {
  for (const std::string& text : remarks_) tell(LinkFrame::kNote, text);
  tell(LinkFrame::kStarted, to_json(started));
  relay_ = {};
}

void OrderHolder::refuse(const Error& why) const {
  if (!relay_) return say("{}", why.message);
  tell(LinkFrame::kFault, name_of(why.fault));
  tell(LinkFrame::kRefused, why.message);
}

}  // namespace gpuyard
