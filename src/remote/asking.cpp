#include "remote/asking.h"

#include <poll.h>

#include <list>
#include <random>

#include "base/units.h"
#include "remote/ssh.h"
#include "remote/ssh_process.h"

namespace gpuyard {
namespace {

constexpr Bytes kLargestAnswer = 16_MiB;
constexpr Bytes kMostErrors = 1_MiB;
/// What a start-up file leaves in the background can hold a connection open long after the answer.
constexpr Duration kTimeToHangUp = 300ms;

std::string fresh_mark() {
  std::random_device random;
  return fmt::format("gpuyard-{:08x}{:08x}", random(), random());
}

/// One question on its way.
class HostCall {
 public:
  HostCall(const Question& question, Duration deadline, Answer& answer)
      : answer_(answer),
        allowed_(deadline),
        ends_(instant_now() + deadline),
        ssh_(ssh_command(question.host, kOptions, question_script(question, mark_))) {
    answer_.host = question.host;
  }

  /// True when the answer, or the reason for its lack, is in place.
  bool advance() {
    ssh_.read();
    const std::optional<int> status = ssh_.exit_status();
    const std::string& output = ssh_.output().text;
    const std::string& errors = ssh_.errors().text;
    if (const std::size_t size = output.size() + errors.size(); !answered_ && std::exchange(seen_, size) != size) {
      if (auto answer = marked_answer(answer_.host, output, errors, mark_)) {
        answer_ = std::move(*answer);
        answered_ = true;
        ends_ = instant_now() + kTimeToHangUp;
      }
    }
    const bool too_much = output.size() > kLargestAnswer.count || errors.size() > kMostErrors.count;
    if (!status && !too_much && instant_now() < ends_) return false;
    if (answered_) return true;
    if (too_much) {
      answer_.problem =
          "it sent over " + size_text(output.size() > kLargestAnswer.count ? kLargestAnswer : kMostErrors);
    } else if (status) {
      answer_.problem = connection_problem(answer_.host, errors, *status);
    } else {
      answer_.problem = fmt::format("no answer within {:g} s; --timeout allows more", to_seconds(allowed_));
    }
    return true;
  }

  /// Adds what to wait for, and tells for how long at most. An exit follows the output's end closely, and
  /// a ControlPersist master can keep the pipes open beyond it.
  Duration watch(std::vector<pollfd>& watched) const {
    for (const auto* stream : {&ssh_.output(), &ssh_.errors()}) watched.push_back({stream->pipe.get(), POLLIN, 0});
    return ssh_.output().pipe ? 100ms : 5ms;
  }

 private:
  // A forwarding in the user's configuration would collide with the session that it is meant for.
  static inline const std::vector<std::string> kOptions{"-T", "-x", "-oBatchMode=yes", "-oClearAllForwardings=yes"};

  Answer& answer_;
  std::string mark_ = fresh_mark();
  Duration allowed_;
  Instant ends_;
  SshProcess ssh_;
  std::size_t seen_ = 0;
  bool answered_ = false;
};

}  // namespace

std::vector<Answer> ask_hosts(std::span<const Question> questions, const Patience& patience) {
  std::vector<Answer> answers(questions.size());
  std::list<HostCall> calls;
  for (std::size_t next = 0; next < questions.size() || !calls.empty();) {
    for (; next < questions.size() && calls.size() < patience.fan_out; ++next)
      calls.emplace_back(questions[next], patience.deadline, answers[next]);
    std::vector<pollfd> watched;
    Duration wait = Duration::max();
    for (const HostCall& call : calls) wait = std::min(wait, call.watch(watched));
    ::poll(watched.data(), watched.size(), static_cast<int>(wait / 1ms));
    calls.remove_if([](HostCall& call) { return call.advance(); });
  }
  return answers;
}

}  // namespace gpuyard
