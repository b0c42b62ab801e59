#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "api/connection.h"
#include "api/upkeep_messages.h"
#include "base/text.h"
#include "cli/json_output.h"
#include "cli/upkeep/upkeep_commands.h"

namespace gpuyard {
namespace {

struct HistoryCopy {
  std::string history;
  UniqueFd file;
};

struct SavedBackup {
  std::string file;
  std::string history;
  Bytes size;
};

void describe(Json& json, SavedBackup& saved) {
  json("file", saved.file);
  json("history", saved.history);
  json("bytes", saved.size);
}

/// Nothing if no daemon listens, or if the one that does has another folder than was asked for.
std::optional<HistoryCopy> copy_by_daemon(const Locations& daemon, const std::optional<std::string>& state_dir) {
  if (daemon.personal && !is_own_private_folder(parent_folder(daemon.socket))) return std::nullopt;
  auto connection = Connection::open(daemon.socket);
  if (!connection && (errno == ENOENT || errno == ECONNREFUSED)) return std::nullopt;
  auto reply = connection ? connection->exchange_for_files(request_line(BackupRequest{state_dir}), 1h) : std::nullopt;
  if (!reply) throw Failure{fail_errno("no answer from the daemon at {}", printable(daemon.socket))};
  if (const auto error = error_in(reply->text)) {
    if (state_dir && (error->fault == Fault::kNotFound || error->fault == Fault::kForbidden)) return std::nullopt;
    throw Failure{*error};
  }
  if (reply->descriptors.empty()) throw Failure{fail(Fault::kUnavailable, "the daemon sent no copy: see its log")};
  return HistoryCopy{from_json<Backup>(reply->text).history, std::move(reply->descriptors.front())};
}

void check_destination(const std::string& path) {
  if (struct stat found{}; path.empty() || (::lstat(path.c_str(), &found) == 0 && !S_ISREG(found.st_mode)))
    throw Failure{fail(Fault::kInvalid, "{} is not a plain file: name the file to write", quote(path))};
  // SQLite would apply that log to the backup.
  if (::access((path + "-wal").c_str(), F_OK) == 0) {
    throw Failure{fail(Fault::kInvalid, "{0} has a log, {0}-wal, so it is a database in use: name another file",
                       printable(path))};
  }
  if (::access((parent_folder(path) + "/.").c_str(), W_OK) != 0)
    throw Failure{fail_errno("cannot write into {}", printable(parent_folder(path)))};
}

void refuse_own_files(const std::string& path, const std::string& history) {
  const std::string name = std::filesystem::path{path}.filename();
  std::error_code missing;
  if (!std::filesystem::equivalent(parent_folder(path), parent_folder(history), missing)) return;
  if (name == "history.db" || name.starts_with("history.db-") || name == "history.db.copy" || name == "lock")
    throw Failure{fail(Fault::kInvalid, "{} is the daemon's own: name another file", printable(path))};
}

/// False on failure, with errno set.
bool copy_contents(const UniqueFd& from, int to) {
  // It comes from another account's process, and a device might never end.
  if (struct stat found{}; ::fstat(from.get(), &found) != 0 || !S_ISREG(found.st_mode)) {
    errno = EBADF;
    return false;
  }
  if (::lseek(from.get(), 0, SEEK_SET) != 0) return false;
  while (const auto block = read_rest(from)) {
    if (block->empty()) return ::fsync(to) == 0;
    if (!write_all(to, *block)) break;
  }
  return false;
}

/// The path has the whole copy, on its disk, or else what it had before.
Bytes save_copy(const UniqueFd& copy, const std::string& path) {
  // A signal must not leave the draft behind, so it waits until the command has ended.
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGXFSZ}) ::sigaddset(&signals, number);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  std::string draft = path + ".XXXXXX";
  const UniqueFd file{::mkostemp(draft.data(), O_CLOEXEC)};
  if (!file || !copy_contents(copy, file.get()) || ::rename(draft.c_str(), path.c_str()) != 0) {
    const Error error = fail_errno("cannot write {}", printable(path));
    if (file) ::unlink(draft.c_str());
    throw Failure{error};
  }
  ::fsync(open_file(parent_folder(path), O_RDONLY | O_DIRECTORY).get());
  return Bytes{static_cast<std::uint64_t>(::lseek(file.get(), 0, SEEK_END))};
}

}  // namespace

int backup_command(Arguments& arguments, const CopyIdleHistory& copy_idle_history) {
  std::string path;
  std::optional<std::string> state_dir;
  arguments.positional("FILE", path, "Where to write the copy; an earlier one is replaced once the new one is whole");
  const SocketFlag socket{arguments};
  arguments.option("--state-dir", "DIR", state_dir, "The history's folder, in case its daemon is not running");
  arguments.parse();
  check_destination(path);
  if (state_dir && !state_dir->empty()) state_dir = std::filesystem::absolute(*state_dir);
  const Locations daemon = socket.locations();
  auto copy = copy_by_daemon(daemon, state_dir);
  if (!copy) {
    const std::string folder = state_dir.value_or(daemon.state_dir);
    if (folder.empty()) {
      throw Failure{fail(Fault::kUnavailable, "no daemon listens at {}: start it, or name its folder with --state-dir",
                         printable(daemon.socket))};
    }
    copy = {folder + "/history.db", copy_idle_history(folder)};
  }
  refuse_own_files(path, copy->history);
  const SavedBackup saved{path, copy->history, save_copy(copy->file, path)};
  if (wants_json()) {
    print_json(saved);
  } else {
    print_wrapped(
        fmt::format("Copied {} to {} ({}).\n", printable(saved.history), printable(path), size_text(saved.size)));
  }
  return 0;
}

}  // namespace gpuyard
