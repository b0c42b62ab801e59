#pragma once

#include "api/locations.h"
#include "formats/config.h"

namespace gpuyard {

/// Root's daemon is the system's. One that is given a socket serves all who know it. Any other is personal.
Locations daemon_locations(const DaemonFlags& flags);

/// Makes this process fit to be a daemon. One that a client started leaves that client's process tree, logs to a file,
/// and tells the client through a pipe how its start went.
class DaemonProcess {
 public:
  explicit DaemonProcess(bool on_demand);

  void log_into(const std::string& state_dir) const;
  void announce_ready() const;
  /// Tells the client that started this daemon. Without one, it throws the failure for the command to report.
  void announce_failure(const Error& error) const;

 private:
  bool on_demand_;
};

}  // namespace gpuyard
