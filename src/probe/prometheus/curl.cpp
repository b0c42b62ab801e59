#include "probe/prometheus/curl.h"

#include <algorithm>

#include "base/captured_run.h"
#include "base/file.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/units.h"

namespace gpuyard {
namespace {

constexpr Bytes kLongestReply = 256_MiB;
/// A line of curl's configuration.
std::string option(std::string_view name, std::string_view value) {
  std::string line = fmt::format("{} = \"", name);
  for (const char letter : value) {
    if (letter == '"' || letter == '\\' || letter == '\n') line += '\\';
    line += letter == '\n' ? 'n' : letter;
  }
  return line + "\"\n";
}

/// The message never quotes the file.
Result<std::string> read_secret(const std::string& path, std::string_view key, std::string_view form) {
  const auto text = read_text_file(path, std::size_t{32} * 1024);
  if (!text) return fail_errno("cannot read [prometheus] {} {}", key, printable(path));
  std::string secret{trim(*text)};
  const auto is_control = [](unsigned char letter) { return letter < ' '; };
  if (secret.empty() || std::ranges::any_of(secret, is_control) ||
      (form.find(':') != std::string::npos && secret.find(':') == std::string::npos)) {
    return fail(Fault::kUnavailable, "[prometheus] {} {} must hold one line: {}", key, printable(path), form);
  }
  return secret;
}

Result<std::string> access_options(const PrometheusServer& server) {
  std::string options;
  if (server.ca_file) {
    if (!read_file(*server.ca_file, 1))
      return fail_errno("cannot read [prometheus] ca_file {}", printable(*server.ca_file));
    options += option("cacert", *server.ca_file);
  }
  if (server.token_file) {
    const auto token = read_secret(*server.token_file, "token_file", "the token");
    if (!token) return token;
    options += option("header", "Authorization: Bearer " + *token);
  }
  if (server.basic_auth_file) {
    const auto login = read_secret(*server.basic_auth_file, "basic_auth_file", "USER:PASSWORD");
    if (!login) return login;
    options += option("user", *login);
  }
  return options;
}

}  // namespace

Result<> check_access_files(const PrometheusServer& server) {
  const auto options = access_options(server);
  return options ? Result<>{} : options.error();
}

Result<ServerReply> post_form(const PrometheusServer& server, std::string_view path, std::span<const FormField> form) {
  // Everybody can read a process's arguments, so all of it goes through stdin.
  auto options = access_options(server);
  if (!options) return options.error();
  *options += "silent\nshow-error\ngloboff\nconnect-timeout = 5\nmax-time = 60\n";
  *options += option("url", server.url + std::string{path});
  for (const auto& [name, value] : form) *options += option("data-urlencode", fmt::format("{}={}", name, value));

  *options += option("write-out", "\n%{http_code}");
  auto curl = run_captured({"curl", "--disable", "--config", "-"}, *options, kLongestReply);
  if (!curl)
    return Error{curl.error().fault == Fault::kRefused ? Fault::kRefused : Fault::kUnavailable, curl.error().message};
  std::string& body = curl->output;
  const std::size_t end = body.rfind('\n');
  if (!curl->succeeded || end == std::string::npos)
    return fail(Fault::kUnavailable, "{}", printable(trim(curl->first_error())));
  const int status = to_number<int>(std::string_view{body}.substr(end + 1)).value_or(0);
  body.resize(end);
  return ServerReply{status, std::move(body)};
}

}  // namespace gpuyard
