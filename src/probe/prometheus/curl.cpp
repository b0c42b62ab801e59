#include "probe/prometheus/curl.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/child.h"
#include "base/text.h"
#include "base/units.h"

namespace gpuyard {
namespace {

constexpr Bytes kLongestReply = 256_MiB;
constexpr int kNoSuchProgram = 127;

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
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const auto text = read_file(path, std::size_t{32} * 1024);
  if (!text) return fail_errno("cannot read [prometheus] {} {}", key, printable(path));
  std::string secret{trim(std::string_view{*text}.substr(text->starts_with(kByteOrderMark) ? 3 : 0))};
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

UniqueFd memory_file() { return UniqueFd{::memfd_create("curl", MFD_CLOEXEC)}; }

/// The last, since a proxy's own answer and `100 Continue` come first.
int status_in(std::string_view headers) {
  int status = 0;
  for (const std::string_view line : split(headers, '\n')) {
    const auto words = split(line, ' ');
    if (line.starts_with("HTTP/") && words.size() > 1) status = to_number<int>(trim(words[1])).value_or(0);
  }
  return status;
}

}  // namespace

Result<> check_access_files(const PrometheusServer& server) {
  const auto options = access_options(server);
  return options ? Result<>{} : options.error();
}

Result<ServerReply> post_form(const PrometheusServer& server, std::string_view path, std::span<const FormField> form) {
  // Everybody can read a process's arguments, so all of it goes through a file that has no name.
  auto options = access_options(server);
  if (!options) return options.error();
  *options += "silent\nshow-error\ngloboff\nconnect-timeout = 5\nmax-time = 60\n";
  *options += option("url", server.url + std::string{path});
  for (const auto& [name, value] : form) *options += option("data-urlencode", fmt::format("{}={}", name, value));

  const UniqueFd settings = memory_file();
  const UniqueFd complaints = memory_file();
  const UniqueFd headers = memory_file();
  std::array<int, 2> ends{};
  if (!settings || !complaints || !headers || !write_all(settings.get(), *options) ||
      ::pipe2(ends.data(), O_CLOEXEC) != 0) {
    return fail_errno("cannot start curl");
  }
  UniqueFd from_curl{ends[0]};
  UniqueFd to_us{ends[1]};
  const auto child = start_child({.program = "/usr/bin/env",
                                  .arguments = {"env", "curl", "--disable", "--stderr", "/dev/fd/3", "--config",
                                                "/dev/fd/4", "--dump-header", "/dev/fd/5", "--output", "/dev/fd/6"},
                                  .passed = {complaints.get(), settings.get(), headers.get(), to_us.get()}});
  if (!child) return child.error();
  to_us = {};
  auto body = read_rest(from_curl, kLongestReply.count + 1);
  from_curl = {};
  int ending = 0;
  while (::waitpid(raw(*child), &ending, 0) < 0 && errno == EINTR) {
  }
  if (body && body->size() > kLongestReply.count)
    return fail(Fault::kRefused, "its answer is over {}", size_text(kLongestReply));
  if (WIFEXITED(ending) && WEXITSTATUS(ending) == kNoSuchProgram)
    return fail(Fault::kUnavailable, "curl is not on the PATH: install it");
  if (ending != 0 || !body) {
    const std::string complaint = read_rest(complaints, 300).value_or("");
    return fail(Fault::kUnavailable, "{}", printable(trim(complaint.substr(0, complaint.find('\n')))));
  }
  return ServerReply{status_in(read_rest(headers).value_or("")), std::move(*body)};
}

}  // namespace gpuyard
