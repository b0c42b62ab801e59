#pragma once

#include <span>

#include "base/result.h"
#include "model/prometheus_server.h"

namespace gpuyard {

struct FormField {
  std::string_view name;
  std::string value;
};

struct ServerReply {
  int status = 0;
  std::string body;
};

/// Whether the server's files can be used.
Result<> check_access_files(const PrometheusServer& server);

/// Posts a form through `curl`, and waits up to a minute. The fault is kRefused if the reply is too long to take.
Result<ServerReply> post_form(const PrometheusServer& server, std::string_view path, std::span<const FormField> form);

}  // namespace gpuyard
