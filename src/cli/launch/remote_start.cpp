#include "cli/launch/remote_start.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/child.h"
#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/booking/booking.h"
#include "cli/booking/run_command.h"
#include "cli/launch/booked_shell.h"
#include "cli/launch/link.h"
#include "cli/reports/report_text.h"
#include "cli/shell/shell_variables.h"

namespace gpuyard {
namespace {

// A laptop that sleeps in line keeps its connection, and must not keep a GPU.
constexpr int kMillisecondsToStart = 20'000;

class RemoteStart {
 public:
  RemoteStart(const Order& order, UniqueFd relay) : order_(order), relay_(std::move(relay)) {
    for (const RawText& word : order.command) command_.push_back(word.bytes);
  }

  int run() {
    settle_in();
    // Nobody would see it fail.
    if (order_.detach && !order_.server && !find_program(command_.front()))
      throw Failure{fail(Fault::kInvalid, "cannot run {}: there is no such program", quote(command_.front()))};
    Client client;
    const Grant grant = book(client);
    Started started{grant.id, grant.url, grant.environment ? attached_labels(*grant.environment) : ""};
    tell(LinkFrame::kGranted);
    if (!told_to_start()) return kRefusedStatus;

    if (order_.detach) started.log = write_to_log(grant.id);
    for (const std::string& remark : remarks_) tell(LinkFrame::kNote, remark);
    tell(LinkFrame::kStarted, to_json(started));
    relay_ = {};
    if (command_.empty()) become_booked_shell(shell_, grant, order_.mark_prompt);
    run_booked(client, grant, command_, tunnel_through(order_.ssh_target, grant.url));
  }

  void refuse(const std::string& why) const {
    if (relay_) return tell(LinkFrame::kRefused, why);
    say("{}", why);
  }

 private:
  void tell(LinkFrame frame, std::string_view body = "") const {
    const std::string bytes = framed(frame, body);
    ::send(relay_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  /// Before booking: the files may name the daemon, and the time that they take is not the job's.
  void settle_in() {
    if (const auto login = log_in(shell_)) {
      command_.empty() ? adopt_daemon(*login) : adopt(*login);
    } else if (!command_.empty()) {
      remarks_.emplace_back("your login files did not finish without a terminal, so the command runs without them");
    }
    const std::string& wanted = order_.directory.bytes;
    const bool entered = ::chdir(wanted.c_str()) == 0;
    const std::string cause = errno_text();
    const std::string home = environment_variable("HOME").value_or("/");
    ::setenv("PWD", (entered ? wanted : home).c_str(), 1);
    if (!entered) remarks_.push_back(fmt::format("cannot enter {} ({}), so this starts in {}", wanted, cause, home));
  }

  Grant book(Client& client) const {
    BookRequest run = order_.booking;
    run.among = slurm_gpus();
    run.visible = inherited_gpus();
    if (order_.server) run.name = order_.server->prepare();
    return await_grant(client,
                       command_.empty() ? request_line(activation_for(run)) : request_line(booking_for(command_, run)),
                       [this](const std::string& text, bool in_line) {
                         tell(in_line ? LinkFrame::kInLine : LinkFrame::kNote, text);
                       })
        .or_throw();
  }

  [[nodiscard]] bool told_to_start() const {
    pollfd readable{relay_.get(), POLLIN, 0};
    char word = 0;
    if (::poll(&readable, 1, kMillisecondsToStart) == 1 && ::read(relay_.get(), &word, 1) == 1) return true;
    refuse("the GPUs were given back, since this computer did not answer when its turn came");
    return false;
  }

  /// The folder is this host's own, even in a shared home. Ids repeat only if a daemon's state is deleted.
  static std::string write_to_log(const std::string& id) {
    const std::string folder = personal_locations().state_dir + "/logs";
    make_folder(parent_folder(folder), 0700).or_throw();
    make_folder(folder, 0700).or_throw();
    std::string path = fmt::format("{}/{}.log", folder, id);
    const UniqueFd log = open_file(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (!log) throw Failure{fail_errno("cannot write the log {}", path)};
    ::dup2(open_file("/dev/null", O_RDONLY).get(), STDIN_FILENO);
    ::dup2(log.get(), STDOUT_FILENO);
    ::dup2(log.get(), STDERR_FILENO);
    // Or `tail -f` would show nothing of a Python program for a long while.
    ::setenv("PYTHONUNBUFFERED", "1", /*replace=*/0);
    return path;
  }

  const Order& order_;
  UniqueFd relay_;
  LoginShell shell_ = LoginShell::own();
  std::vector<std::string> command_;
  std::vector<std::string> remarks_;  // Of interest only on the host that is chosen.
};

}  // namespace

int start_remote_job(const Order& order, UniqueFd relay) {
  RemoteStart start{order, std::move(relay)};
  try {
    return start.run();
  } catch (const std::exception& error) {
    start.refuse(error.what());
    return kRefusedStatus;
  }
}

}  // namespace gpuyard
