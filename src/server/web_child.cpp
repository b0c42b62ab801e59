#include "server/web_child.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "base/log.h"

namespace gpuyard {
namespace {

struct WebChannel {
  UniqueFd ours;
  UniqueFd theirs;
};

WebChannel open_channel() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw Failure{fail_errno("cannot start the web process")};
  return {UniqueFd{ends[0]}, UniqueFd{ends[1]}};
}

}  // namespace

WebChild::WebChild(std::vector<UniqueFd> listeners, WebSettings settings)
    : listeners_(std::move(listeners)), settings_(std::move(settings)) {
  settings_.listeners = static_cast<int>(listeners_.size());
}

WebChild::~WebChild() {
  if (!child_) return;
  ::kill(raw(*child_), SIGKILL);
  // So that the port is free once we have gone.
  ::waitpid(raw(*child_), nullptr, 0);
}

void WebChild::keep_running(ControlServer& server) {
  if (child_ && reap_if_ended(*child_)) {
    say("the web process has ended; starting another");
    child_.reset();
  }
  if (child_ || instant_now() < next_start_) return;
  next_start_ = instant_now() + 2s;
  std::array channels{open_channel(), open_channel()};
  std::vector<int> passed{channels[0].theirs.get(), channels[1].theirs.get()};
  for (const UniqueFd& listener : listeners_) passed.push_back(listener.get());
  child_ = start_child({.arguments = {"gpuyard", "internal-web"},
                        .variables = {fmt::format("{}={}", WebSettings::kVariable, to_json(settings_))},
                        .passed = passed})
               .or_throw();
  for (WebChannel& channel : channels) server.adopt(std::move(channel.ours), {.pid = *child_, .web = true});
}

}  // namespace gpuyard
