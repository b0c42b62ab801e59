#pragma once

#include "server/control_server.h"
#include "server/site.h"

namespace gpuyard {

/// Keeps a web process running. The port stays ours meanwhile, so visitors wait rather than fail.
class WebChild {
 public:
  WebChild(std::vector<UniqueFd> listeners, WebSettings settings);
  WebChild(const WebChild&) = delete;
  WebChild& operator=(const WebChild&) = delete;
  ~WebChild();

  void keep_running(ControlServer& server);

 private:
  std::vector<UniqueFd> listeners_;
  WebSettings settings_;
  std::optional<Pid> child_;
  Instant next_start_;
};

}  // namespace gpuyard
