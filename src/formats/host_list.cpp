#include "formats/host_list.h"

#include <arpa/inet.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <set>

#include "base/text.h"
#include "base/text_file.h"
#include "base/units.h"

namespace gpuyard {
namespace {

constexpr Bytes kLargestHostFile = 1_MiB;
constexpr std::size_t kLongestHostWord = 255;
constexpr std::uint16_t kSshPort = 22;

template <class... Args>
[[noreturn]] void refuse_host(fmt::format_string<Args...> text, Args&&... args) {
  throw Failure{fail(Fault::kInvalid, text, std::forward<Args>(args)...)};
}

/// ssh hands names to a shell in a ProxyCommand, so they hold nothing that one would act on.
bool is_plain_name(std::string_view name, std::string_view also) {
  return !name.empty() && name.size() <= kLongestHostWord && std::ranges::all_of(name, [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || also.find(letter) != std::string_view::npos;
  });
}

bool is_ipv6(std::string_view address) {
  in6_addr number{};
  return ::inet_pton(AF_INET6, std::string{address.substr(0, address.find('%'))}.c_str(), &number) == 1;
}

std::uint16_t read_ssh_port(std::string_view text) {
  const auto port = to_number<std::uint16_t>(text);
  if (!port || *port == 0) refuse_host("{} is not a port: write a number from 1 to 65535", quote(text));
  return *port;
}

PoolHost read_host(const std::string_view word) {
  PoolHost host;
  std::string_view rest = word.substr(word.starts_with("ssh://") ? 6 : 0);
  if (const std::size_t at = rest.rfind('@'); at != std::string_view::npos) {
    host.user = parse_login_name(rest.substr(0, at)).or_throw();
    rest.remove_prefix(at + 1);
  }
  if (rest.starts_with('-')) refuse_host("{} is not a host: ssh would take it for an option", quote(word));
  const std::size_t colon = is_ipv6(rest) || rest.ends_with(']') ? std::string_view::npos : rest.rfind(':');
  std::string_view address = rest.substr(0, colon);
  if (address.starts_with('[') && address.ends_with(']')) address = address.substr(1, address.size() - 2);
  if (address.starts_with('-') || !is_plain_name(address, is_ipv6(address) ? ":.%-_" : ".-_+"))
    refuse_host("{} is not a host: write NAME, USER@NAME, NAME:PORT or [IPV6]:PORT", quote(word));
  host.address = address;
  if (colon != std::string_view::npos) host.port = read_ssh_port(rest.substr(colon + 1));
  if (host.port && *host.port < kSshPort) {
    refuse_host("{0} could be MPICH's count or a port: write '{1} slots={2}' or '{1} port={2}'", quote(word),
                host.address, *host.port);
  }
  return host;
}

/// A host, and after it MPI's `key=value`s, of which only the port and the user matter here.
PoolHost read_host_entry(std::string_view entry) {
  std::string text{entry};
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    boost::replace_all(text, " =", "=");
    boost::replace_all(text, "= ", "=");
  }
  const std::vector<std::string_view> words = split(text, ' ');
  PoolHost host = read_host(words.front());
  for (const std::string_view word : std::span{words}.subspan(1)) {
    const std::size_t equals = word.find('=');
    if (equals == std::string_view::npos)
      refuse_host("cannot tell what {} is: write one host a line, and # before a comment", quote(word));
    const std::string key = lower_case(word.substr(0, equals));
    if (key == "port") host.port = read_ssh_port(word.substr(equals + 1));
    if (key == "user" || key == "username") host.user = parse_login_name(word.substr(equals + 1)).or_throw();
  }
  return host;
}

/// With one kind of line end and of space.
std::string plain_host_text(std::string_view given) {
  std::string text{given};
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  for (const char* space : {"\t", "\u00A0", "\u200B"}) boost::replace_all(text, space, " ");
  return text;
}

}  // namespace

std::string PoolHost::name() const {
  if (!port) return address;
  return is_ipv6(address) ? fmt::format("[{}]:{}", address, *port) : fmt::format("{}:{}", address, *port);
}

Result<std::string> parse_login_name(std::string_view text) {
  if (text.starts_with('-') || !is_plain_name(text, ".-_+@\\"))
    return fail(Fault::kInvalid, "{} is not a login name", quote(text));
  return std::string{text};
}

Result<std::vector<PoolHost>> parse_hosts(std::string_view given) {
  const std::string text = plain_host_text(given);
  std::vector<PoolHost> hosts;
  std::set<std::string> seen;
  for (const std::string_view line : split(text, '\n')) {
    try {
      for (const std::string_view entry : split(line.substr(0, line.find('#')), ',')) {
        if (trim(entry).empty()) continue;
        PoolHost host = read_host_entry(trim(entry));
        if (seen.insert(lower_case(host.name())).second) hosts.push_back(std::move(host));
        if (hosts.size() > kMostHosts) refuse_host("a pool has at most {} hosts", kMostHosts);
      }
    } catch (const Failure& failure) {
      if (text.find('\n') == std::string::npos) return failure.error;
      return fail(Fault::kInvalid, "line {}: {}", std::count(std::string_view{text}.begin(), line.begin(), '\n') + 1,
                  failure.what());
    }
  }
  return hosts;
}

Result<std::vector<PoolHost>> read_host_file(const std::string& path) {
  const auto text = read_text_file(path, kLargestHostFile.count + 1);
  if (!text) return fail_errno("cannot read the host file {}", printable(path));
  if (text->size() > kLargestHostFile.count)
    return fail(Fault::kInvalid, "{} is over {}, which is too large for a host file", printable(path),
                size_text(kLargestHostFile));
  if (text->find('\0') != std::string::npos)
    return fail(Fault::kInvalid, "{} is not text: write one host a line, and save it as UTF-8", printable(path));
  auto hosts = parse_hosts(*text + "\n");
  if (!hosts) return fail(Fault::kInvalid, "{}, {}", printable(path), hosts.error().message);
  if (hosts->empty()) return fail(Fault::kInvalid, "{} names no host: write one a line", printable(path));
  return hosts;
}

}  // namespace gpuyard
