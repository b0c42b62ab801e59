#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

namespace gpuyard {

/// The one owner of a descriptor.
class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(other.release()) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept;
  ~UniqueFd();

  explicit operator bool() const { return fd_ >= 0; }
  [[nodiscard]] int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

/// Always close-on-exec. Empty on failure, with errno set.
UniqueFd open_file(const std::string& path, int flags, mode_t mode = 0);

/// Both ends are close-on-exec. The first is for reading.
Result<std::pair<UniqueFd, UniqueFd>> open_pipe();
/// Both ends are close-on-exec. A stream, unless `keeps_messages_apart`.
Result<std::pair<UniqueFd, UniqueFd>> socket_pair(bool keeps_messages_apart = false);

/// At most `limit` bytes from the start of a file. Nothing on failure, with errno set. A file that a person may have
/// saved goes through `read_text_file`.
std::optional<std::string> read_file(const std::string& path, std::size_t limit = 1U << 20U);
std::optional<std::string> read_rest(const UniqueFd& file, std::size_t limit = 1U << 20U);

/// False on failure, with errno set.
bool write_all(int fd, std::string_view bytes);

/// The file is either as it was or whole, whatever happens meanwhile.
Result<> replace_file(const std::string& path, std::string_view bytes, mode_t mode = 0666);

/// Creates the folder with `mode`, whatever the umask, and any missing parents. An existing one is left as it is.
Result<> make_folder(const std::string& path, mode_t mode);

std::string parent_folder(std::string_view path);

/// The names in a folder; none if it cannot be read.
std::vector<std::string> list_folder(const std::string& path);

struct Subfolder {
  std::string name;
  std::uint64_t inode = 0;
};

/// Without links to folders.
std::vector<Subfolder> list_subfolders(const std::string& path);

/// The variable's value, unless it is unset or empty.
std::optional<std::string> environment_variable(const char* name);
/// `NAME=value` sets, and `NAME` unsets.
void change_variable(std::string_view change);

}  // namespace gpuyard
