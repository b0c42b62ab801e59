#include "api/wall_notice.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"

namespace gpuyard {
namespace {

std::string wall_notice_path(const std::string& socket) { return socket + ".wall"; }

}  // namespace

std::optional<WallNotice> WallNotice::read(const std::string& socket) {
  const std::string text = read_file(wall_notice_path(socket)).value_or("");
  const auto lines = split(text, '\n');
  if (lines.size() < 2) return std::nullopt;
  return WallNotice{std::string{lines[0]}, std::string{lines[1]}};
}

Result<> WallNotice::write(const std::string& socket) const {
  const std::string path = wall_notice_path(socket);
  if (auto written = replace_file(path, fmt::format("{}\n{}\n", login_shims, device_files)); !written) return written;
  // Whatever the umask.
  if (::chmod(path.c_str(), 0644) != 0) return fail_errno("cannot let users read {}", printable(path));
  return {};
}

void WallNotice::remove(const std::string& socket) { ::unlink(wall_notice_path(socket).c_str()); }

bool WallNotice::shuts_this_process_out() const {
  const std::string folder = parent_folder(device_files);
  return std::ranges::any_of(list_folder(folder), [&](const std::string& name) {
    const std::string path = folder + "/" + name;
    return path.starts_with(device_files) && is_filtered(path);
  });
}

bool is_filtered(const std::string& device_file) {
  return ::access(device_file.c_str(), R_OK | W_OK) != 0 && errno == EPERM;
}

}  // namespace gpuyard
