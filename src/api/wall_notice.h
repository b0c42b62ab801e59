#pragma once

#include <optional>
#include <string>

#include "base/result.h"

namespace gpuyard {

/// A file beside the socket of a daemon that has raised the wall, by which a login and `nvidia-smi` can tell of the
/// wall without waiting for the daemon. It can outlast the wall, so they try the device files before they say a word.
/// The scripts in deploy/login read it too: each member is a line.
struct WallNotice {
  std::string login_shims;   // The folder that a login puts on the PATH.
  std::string device_files;  // Their paths, but for the minor: `/dev/nvidia`.

  static std::optional<WallNotice> read(const std::string& socket);
  [[nodiscard]] Result<> write(const std::string& socket) const;
  static void remove(const std::string& socket);

  [[nodiscard]] bool shuts_this_process_out() const;
};

/// Whether a device filter keeps this process from the file. The kernel asks the filter as it would for `open`, but
/// the driver hears nothing, so a card that hangs cannot hold the caller up.
bool is_filtered(const std::string& device_file);

}  // namespace gpuyard
