#include "cli/doctor/wall_checks.h"

#include <fcntl.h>
#include <grp.h>
#include <unistd.h>

#include "api/wall_messages.h"
#include "api/wall_notice.h"
#include "base/child.h"
#include "base/system.h"
#include "base/text.h"

namespace gpuyard {
namespace {

constexpr const char* kLoginScript = "/etc/profile.d/gpuyard-wall.sh";

/// Also a child's exit status.
enum class Trial { kOpens, kRefused, kUntried };

bool is_in_cgroup(const std::string& folder) {
  const std::string cgroups = read_file("/proc/self/cgroup").value_or("");
  for (const std::string_view line : split(cgroups, '\n')) {
    if (!line.starts_with("0::")) continue;
    for (const char* root : {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"}) {
      if (fmt::format("{}{}/", root, line.substr(3)).starts_with(folder + "/")) return true;
    }
  }
  return false;
}

Trial try_here(const std::string& file) {
  if (is_filtered(file)) return Trial::kRefused;
  // The file's mode is no matter for the wall, but a file that cannot be found has not met it.
  return ::access(file.c_str(), F_OK) == 0 ? Trial::kOpens : Trial::kUntried;
}

/// Root's child joins the wall's cgroup, and becomes the user.
Trial try_as(Uid user, const std::string& file, const std::string& cgroup) {
  const bool is_inside = is_in_cgroup(cgroup);
  if (user == own_uid()) return is_inside ? try_here(file) : Trial::kUntried;
  const pid_t child = ::fork();
  if (child == 0) {
    // The user need not be able to reach the folder.
    const bool is_ready = (is_inside || write_all(open_file(cgroup + "/cgroup.procs", O_WRONLY).get(), "0")) &&
                          ::chdir(parent_folder(file).c_str()) == 0 && ::setgroups(0, nullptr) == 0 &&
                          ::setgid(raw(user)) == 0 && ::setuid(raw(user)) == 0;
    ::_exit(raw(is_ready ? try_here(file.substr(file.rfind('/') + 1)) : Trial::kUntried));
  }
  return child < 0 ? Trial::kUntried : Trial{std::min(await_child(Pid{child}), raw(Trial::kUntried))};
}

struct Trials {
  std::vector<std::string> results;
  std::vector<std::string> mistakes;
  bool any_untried = false;
};

Trials try_wall(const WallStatus& wall) {
  Trials trials;
  for (const Uid user : wall.users) {
    std::string who = user == own_uid() ? "you" : fmt::format("uid {}", raw(user));
    if (own_uid() == kRoot && user == wall.users.front()) who = "a user without a booking";
    std::array<std::vector<std::string>, 2> indices;
    for (const WallStatus::Card& card : wall.cards) {
      if (card.open_because) continue;
      const Trial trial = try_as(user, card.file, wall.cgroup);
      trials.any_untried |= trial == Trial::kUntried;
      if (trial == Trial::kUntried) continue;
      const bool opens = trial == Trial::kOpens;
      indices.at(opens ? 1 : 0).push_back(std::to_string(card.index));
      if (opens != (std::ranges::count(card.admitted, user) > 0)) {
        trials.mistakes.push_back(fmt::format("GPU {} ({}) is {} to {}, and should not be", card.index, card.file,
                                              opens ? "open" : "shut", who));
      }
    }
    std::vector<std::string> parts;
    if (!indices[1].empty()) parts.push_back("can open GPU " + join(indices[1], ", "));
    if (!indices[0].empty()) parts.push_back("cannot open GPU " + join(indices[0], ", "));
    if (!parts.empty()) trials.results.push_back(fmt::format("{} {}", who, join(parts, ", and ")));
  }
  return trials;
}

Check judge_wall(const WallStatus& wall) {
  using enum Check::Verdict;
  if (wall.problem) return {wall.yields_to_slurm ? kAdvice : kFault, "wall", "it keeps nobody out: " + *wall.problem};
  Trials trials = try_wall(wall);
  if (!trials.mistakes.empty()) {
    trials.mistakes.emplace_back("See whether another filter applies, as in a container or a unit with DeviceAllow.");
    return {kFault, "wall", "it does not do what the daemon means it to", "", {}, std::move(trials.mistakes)};
  }
  if (trials.any_untried) {
    return {kAdvice, "wall",
            fmt::format("it is up on {}, but could not be tried, since this command cannot get into that cgroup or "
                        "find the GPUs' device files",
                        wall.cgroup)};
  }
  if (trials.results.empty()) return {kAdvice, "wall", fmt::format("it is up on {}, but closes no GPU", wall.cgroup)};
  return {kFine, "wall", fmt::format("up on {}, and tried:", wall.cgroup), "", {}, std::move(trials.results)};
}

}  // namespace

void check_wall(Client& client, Checks& checks) {
  // An older daemon has no wall, and does not know the request.
  const auto ask = [&] {
    auto answer = client.ask_for<WallStatus>(WallRequest{});
    return answer ? std::move(*answer) : WallStatus{};
  };
  WallStatus wall = ask();
  if (!wall.enabled) return;
  Check check = judge_wall(wall);
  // A booking may have begun or ended between the answer and the trial.
  if (check.verdict == Check::Verdict::kFault) check = judge_wall(wall = ask());
  checks.push_back(std::move(check));
  if (wall.problem) return;
  const auto advise = [&](std::string finding) {
    checks.push_back({Check::Verdict::kAdvice, "wall", std::move(finding)});
  };
  for (const WallStatus::Card& card : wall.cards) {
    if (card.open_because) advise(fmt::format("GPU {} is open to all: {}", card.index, *card.open_because));
  }
  for (const std::string& job : wall.earlier_jobs)
    advise(fmt::format("job {} was booked before the wall, so until it ends its owner can also open lower GPUs", job));
  if (::access(kLoginScript, R_OK) == 0) return;
  advise("neither a login nor nvidia-smi tells users how to book");
  checks.back().lines = {fmt::format("ln -s {}/share/gpuyard/login/gpuyard-wall.sh {}",
                                     shell_word(parent_folder(program_folder())), kLoginScript)};
}

}  // namespace gpuyard
