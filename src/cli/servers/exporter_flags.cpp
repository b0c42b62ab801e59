#include <algorithm>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace gpuyard {
namespace {

struct TlsFlags {
  std::optional<std::string> certificate;
  std::optional<std::string> key;
  std::optional<std::string> authority_file;
  std::optional<std::string> authority_folder;
  bool clients_must_prove = false;

  [[nodiscard]] bool about_clients() const { return authority_file || authority_folder || clients_must_prove; }
};

/// The configuration of nginx that does what the flags asked for.
Error proxy_recipe(const TlsFlags& tls, const Address& listen) {
  const auto path = [](const std::optional<std::string>& given, const char* example) {
    return printable(given.value_or(example));
  };
  const int inner_port = listen.port == 8001 ? 8002 : 8001;
  std::string server = fmt::format("    listen {} ssl;\n    ssl_certificate {};\n    ssl_certificate_key {};\n",
                                   listen.text(), path(tls.certificate, "server.crt"), path(tls.key, "server.key"));
  if (tls.about_clients()) {
    server += fmt::format("    ssl_client_certificate {};\n    ssl_verify_client on;\n",
                          path(tls.authority_file, "all-authorities-in-one-file.crt"));
  }
  return fail(Fault::kInvalid,
              "there is no TLS in this program: run `{0} --bind-address 127.0.0.1 --port {1}` behind a reverse proxy. "
              "For nginx:\n\n  server {{\n{2}    location / {{ proxy_pass http://127.0.0.1:{1}; }}\n  }}",
              kNvitopExporter, inner_port, server);
}

Duration parse_exporter_interval(const std::string& text) {
  const auto seconds = to_number<double>(trim(text));
  if (!(seconds >= 0.25))
    throw Failure{fail(Fault::kInvalid, "--interval takes seconds, from 0.25 up, not {}", quote(text))};
  return from_seconds(std::min(*seconds, to_seconds(kLongestInterval)));
}

}  // namespace

ExporterFlags parse_exporter_flags(Arguments& arguments) {
  ExporterFlags flags;
  std::optional<std::string> bind;
  std::optional<std::string> port;
  std::optional<std::string> interval;
  bool version = false;
  TlsFlags tls;
  arguments.flag("-V,--version", version, "Print the version");
  arguments.option("-H,--hostname,--host", "NAME", flags.hostname,
                   "The hostname label; by default the address of the outgoing interface");
  arguments.option("-B,--bind-address,--bind", "ADDRESS", bind, "Where to listen; 127.0.0.1 by default");
  arguments.option("-p,--port", "PORT", port, "8000 by default");
  arguments.option("--interval", "SECONDS", interval, "Seconds between readings of the GPUs; 1 by default");
  const std::string instead = "Shows how to do this with a reverse proxy";
  arguments.option("--certfile", "FILE", tls.certificate, instead);
  arguments.option("--keyfile", "FILE", tls.key, instead);
  arguments.option("--client-cafile", "FILE", tls.authority_file, instead);
  arguments.option("--client-capath", "DIR", tls.authority_folder, instead);
  arguments.flag("--client-auth-required", tls.clients_must_prove, instead);
  arguments.parse();
  if (version) {
    print(fmt::format("{} (gpuyard {})\n", kNvitopExporter, GPUYARD_VERSION));
    throw Exit{0};
  }
  if (bind) flags.listen.host = bind->empty() ? "0.0.0.0" : *bind;
  if (port) flags.listen.port = parse_count(*port, "--port").or_throw();
  if (interval) flags.interval = parse_exporter_interval(*interval);
  if (tls.certificate || tls.key || tls.about_clients()) throw Failure{proxy_recipe(tls, flags.listen)};
  return flags;
}

}  // namespace gpuyard
