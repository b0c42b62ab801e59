#include "cli/doctor/web_checks.h"

#include <netdb.h>
#include <sys/socket.h>

#include "api/locations.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/exposure.h"

namespace gpuyard {
namespace {

/// At the address that the daemon listens on, not the link's, which may be a proxy's.
std::string anonymous_answer(const Address& address, std::string_view path, std::string_view host) {
  constexpr std::size_t kLongestAnswer = 4096;
  addrinfo* found = nullptr;
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  if (::getaddrinfo(address.host.c_str(), std::to_string(address.port.value_or(0)).c_str(), &wanted, &found) != 0)
    return "";
  const UniqueFd socket{::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  const timeval patience{.tv_sec = 3};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    ::setsockopt(socket.get(), SOL_SOCKET, option, &patience, sizeof patience);
  const bool connected = ::connect(socket.get(), found->ai_addr, found->ai_addrlen) == 0;
  ::freeaddrinfo(found);
  if (!connected || !write_all(socket.get(), fmt::format("GET {} HTTP/1.0\r\nHost: {}\r\n\r\n", path, host))) return "";
  return read_rest(socket, kLongestAnswer).value_or("");
}

/// Only a refusal shows that it is closed: an answer that is slow or fails for now may come the next time.
bool is_open_to(const Address& address, std::string_view path, std::string_view host) {
  const std::string answer = anonymous_answer(address, path, host);
  const auto words = split(answer, ' ');
  return words.size() < 2 || words[1] != "403";
}

void check_privacy(const Pong& daemon, bool is_public, SlurmBeside slurm, Checks& checks) {
  if (!is_public) {
    checks.push_back({Check::Verdict::kFine, "access", "Slurm hides other users' jobs, and so does gpuyard"});
  } else if (slurm.admin_chose_public) {
    checks.push_back({Check::Verdict::kAdvice, "access",
                      "Slurm hides other users' jobs, but `[web] private = false` shows them to every user"});
  } else {
    checks.push_back({daemon.is_view ? Check::Verdict::kAdvice : Check::Verdict::kFault,
                      "access",
                      "Slurm hides other users' jobs, but gpuyard shows them to every user. Unless its file says "
                      "`[web] private = false`, a restart makes them private",
                      "",
                      {daemon.is_view ? "systemctl restart gpuyard-view" : "systemctl restart gpuyard"}});
  }
}

void check_exposure(const Pong& daemon, const Address& listen, SlurmBeside slurm, Checks& checks) {
  if (listen.is_loopback() && !slurm.hides_jobs) {
    if (!is_open_to(listen, "/", "localhost"))
      checks.push_back({Check::Verdict::kFine, "access", "the pages refuse anonymous visitors"});
    return;
  }
  // Under `metrics_only`, the pages answer only to loopback's names.
  const std::string_view host = listen.is_loopback() ? "localhost" : "another-machine.invalid";
  const Exposure exposure{listen, is_open_to(listen, "/", host), is_open_to(listen, "/metrics", host)};
  const bool is_public = exposure.pages || exposure.metrics;
  if (!listen.is_loopback()) {
    checks.push_back({is_public ? Check::Verdict::kAdvice : Check::Verdict::kFine, "access",
                      exposure_text(exposure, daemon.is_view)});
  }
  if (slurm.hides_jobs) check_privacy(daemon, is_public || is_open_to(listen, "/", "localhost"), slurm, checks);
}

}  // namespace

void check_web(const Pong& daemon, SlurmBeside slurm, Checks& checks) {
  const auto listen = parse_address(daemon.listen);
  if (!listen || !anonymous_answer(*listen, "/healthz", "localhost").ends_with("\r\n\r\nok\n")) {
    checks.push_back(
        {Check::Verdict::kFault, "web", fmt::format("nothing answers on {}: see the daemon's log", daemon.listen)});
    return;
  }
  if (slurm.runs_jobs_here && !daemon.has_job_link && url_address(daemon.url).value_or(Address{}).is_loopback()) {
    Check check{Check::Verdict::kAdvice, "web",
                fmt::format("links start with {}, which works only on this node. ", daemon.url)};
    if (slurm.hides_jobs && !slurm.admin_chose_public) {
      check.finding += "Private pages need a proxy: see docs/admin/cluster.md";
    } else if (!listen->is_loopback()) {
      check.finding +=
          "Under `metrics_only`, set `[web] job_link` to a cluster view's links: see docs/admin/cluster.md";
    } else {
      check.finding += "These lines open the pages to all who can reach it";
      check.file = system_locations().config;
      check.lines = {"[web]", fmt::format("listen = \"0.0.0.0:{}\"", listen->port.value_or(0))};
    }
    checks.push_back(std::move(check));
  } else {
    checks.push_back({Check::Verdict::kFine, "web",
                      fmt::format("the pages are at {}{}", daemon.url,
                                  daemon.has_job_link ? ", but jobs' links follow `[web] job_link`" : "")});
  }
  check_exposure(daemon, *listen, slurm, checks);
}

}  // namespace gpuyard
