#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/text.h"

namespace gpuyard {

UniqueFd& UniqueFd::operator=(UniqueFd&& other) noexcept {
  const UniqueFd old{std::exchange(fd_, other.release())};
  return *this;
}

UniqueFd::~UniqueFd() {
  if (fd_ < 0) return;
  const int earlier = errno;
  ::close(fd_);
  errno = earlier;
}

UniqueFd open_file(const std::string& path, int flags, mode_t mode) {
  return UniqueFd{::open(path.c_str(), flags | O_CLOEXEC, mode)};
}

Result<std::pair<UniqueFd, UniqueFd>> open_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot open a pipe");
  return std::pair{UniqueFd{ends[0]}, UniqueFd{ends[1]}};
}

Result<std::pair<UniqueFd, UniqueFd>> socket_pair(bool keeps_messages_apart) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, (keeps_messages_apart ? SOCK_SEQPACKET : SOCK_STREAM) | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return fail_errno("cannot open a pair of sockets");
  return std::pair{UniqueFd{ends[0]}, UniqueFd{ends[1]}};
}

std::optional<std::string> read_file(const std::string& path, std::size_t limit) {
  const UniqueFd file = open_file(path, O_RDONLY);
  return file ? read_rest(file, limit) : std::nullopt;
}

std::optional<std::string> read_rest(const UniqueFd& file, std::size_t limit) {
  std::string text;
  std::array<char, 4096> block;
  while (text.size() < limit) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::read(file.get(), block.data(), std::min(block.size(), limit - text.size())));
    if (count < 0) return std::nullopt;
    if (count == 0) break;
    text.append(block.data(), static_cast<std::size_t>(count));
  }
  return text;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
    if (count < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

Result<> replace_file(const std::string& path, std::string_view bytes, mode_t mode) {
  const std::string draft = fmt::format("{}.{}.tmp", path, ::syscall(SYS_gettid));
  const UniqueFd file = open_file(draft, O_WRONLY | O_CREAT | O_EXCL, mode);
  if (file && write_all(file.get(), bytes) && ::rename(draft.c_str(), path.c_str()) == 0) return {};
  Error error = fail_errno("cannot write {}", printable(path));
  if (file) ::unlink(draft.c_str());
  return error;
}

Result<> make_folder(const std::string& path, mode_t mode) {
  int status = ::mkdir(path.c_str(), mode);
  if (status != 0 && errno == ENOENT && parent_folder(path) != path) {
    if (auto parent = make_folder(parent_folder(path), 0755); !parent) return parent;
    status = ::mkdir(path.c_str(), mode);
  }
  if (status == 0 ? ::chmod(path.c_str(), mode) == 0 : errno == EEXIST) return {};
  return fail_errno("cannot create the folder {}", printable(path));
}

std::string parent_folder(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "." : std::string{path.substr(0, std::max<std::size_t>(slash, 1))};
}

template <class Visit>
static void for_each_entry(const std::string& path, Visit visit) {
  DIR* folder = ::opendir(path.c_str());
  if (folder == nullptr) return;
  while (const dirent* entry = ::readdir(folder)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") visit(*entry);
  }
  ::closedir(folder);
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  for_each_entry(path, [&](const dirent& entry) { names.emplace_back(entry.d_name); });
  return names;
}

std::vector<Subfolder> list_subfolders(const std::string& path) {
  std::vector<Subfolder> found;
  for_each_entry(path, [&](const dirent& entry) {
    if (entry.d_type == DT_DIR) found.push_back({entry.d_name, entry.d_ino});
  });
  return found;
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>{value};
}

void change_variable(std::string_view change) {
  const std::string name{change.substr(0, change.find('='))};
  if (name.size() == change.size()) {
    ::unsetenv(name.c_str());
  } else {
    ::setenv(name.c_str(), std::string{change.substr(name.size() + 1)}.c_str(), 1);
  }
}

}  // namespace gpuyard
