#include "cli/notify/logout_warning.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/file.h"
#include "base/text.h"
#include "base/text_file.h"

namespace gpuyard {
namespace {

enum class LoginUnit { kNone, kSession, kUserManager };

/// Where systemd has the process: in the v2 tree, or in its own tree of v1.
LoginUnit login_unit(std::string_view cgroups) {
  for (const std::string_view line : split(cgroups, '\n')) {
    if (!line.starts_with("0::") && line.find(":name=systemd:") == std::string_view::npos) continue;
    for (const std::string_view unit : split(line, '/')) {
      if (unit.starts_with("session-") && unit.ends_with(".scope")) return LoginUnit::kSession;
      if (unit.starts_with("user@") && unit.ends_with(".service")) return LoginUnit::kUserManager;
    }
  }
  return LoginUnit::kNone;
}

struct LogindKilling {
  std::optional<bool> chosen;
  bool by_default = false;
  std::vector<std::string_view> only;
  std::vector<std::string_view> excluded;

  void read_line(std::string_view line) {
    constexpr auto kYes = std::to_array<std::string_view>({"1", "yes", "y", "true", "t", "on"});
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos) return;
    const std::string_view key = trim(line.substr(0, equals));
    const std::string_view value = trim(line.substr(equals + 1));
    const bool is_yes = std::ranges::count(kYes, lower_case(value)) > 0;
    if (key == "KillUserProcesses") chosen = is_yes;
    // Distributions build logind with different defaults, and its file shows them as comments.
    if (key == "#KillUserProcesses") by_default = is_yes;
    if (key != "KillOnlyUsers" && key != "KillExcludeUsers") return;
    std::vector<std::string_view>& users = key == "KillOnlyUsers" ? only : excluded;
    if (value.empty()) users.clear();
    std::ranges::copy(split(value, ' '), std::back_inserter(users));
  }

  [[nodiscard]] bool kills(std::string_view user) const {
    if (excluded.empty() ? user == "root" : std::ranges::count(excluded, user) > 0) return false;
    return only.empty() ? chosen.value_or(by_default) : std::ranges::count(only, user) > 0;
  }
};

}  // namespace

std::optional<std::string> logout_warning(const LogoutFacts& facts) {
  const LoginUnit unit = login_unit(facts.cgroups);
  if (unit == LoginUnit::kUserManager && !facts.lingers)
    return "systemd will kill your jobs when your last login ends: run `loginctl enable-linger` once to keep them";
  LogindKilling killing;
  for (const std::string& text : facts.logind_files) {
    for (const std::string_view line : split(text, '\n')) killing.read_line(line);
  }
  if (unit != LoginUnit::kSession || !killing.kills(facts.user)) return std::nullopt;
  return fmt::format(
      "logind will kill your running jobs when this login ends. To keep them, {}submit from the shell that "
      "`systemd-run --user --scope $SHELL` opens, or have the admin add you to KillExcludeUsers",
      facts.lingers ? "" : "run `loginctl enable-linger` once and ");
}

std::vector<std::string> read_logind_files(const std::string& root) {
  std::optional<std::string> main_file;
  std::map<std::string, std::string> drop_ins;  // An earlier folder's file hides a later one's of the same name.
  for (const std::string_view folder : {"/etc", "/run", "/usr/local/lib", "/usr/lib"}) {
    const std::string path = fmt::format("{}{}/systemd/logind.conf", root, folder);
    if (!main_file) main_file = read_text_file(path);
    for (const std::string& name : list_folder(path + ".d")) {
      if (name.ends_with(".conf"))
        drop_ins.try_emplace(name, read_text_file(fmt::format("{}.d/{}", path, name)).value_or(""));
    }
  }
  std::vector<std::string> texts{main_file.value_or("")};
  for (auto& [name, text] : drop_ins) texts.push_back(std::move(text));
  return texts;
}

std::optional<std::string> logout_warning() {
  LogoutFacts facts{.cgroups = read_file("/proc/self/cgroup").value_or("")};
  if (login_unit(facts.cgroups) == LoginUnit::kNone) return std::nullopt;
  const passwd* account = ::getpwuid(::geteuid());
  facts.user = account != nullptr ? account->pw_name : environment_variable("USER").value_or("");
  facts.lingers = !facts.user.empty() && ::access(("/var/lib/systemd/linger/" + facts.user).c_str(), F_OK) == 0;
  facts.logind_files = read_logind_files("");
  return logout_warning(facts);
}

}  // namespace gpuyard
