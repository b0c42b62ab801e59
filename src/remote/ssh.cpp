#include "remote/ssh.h"

#include "base/text.h"

namespace gpuyard {

std::string for_any_shell(std::string_view script) {
  // Between single quotes the shells differ only about these, and about line ends.
  constexpr std::string_view kSpecial = "'\\!%";
  std::string escaped;
  for (const char letter : script) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool plain = byte >= ' ' && byte <= '~' && kSpecial.find(letter) == std::string_view::npos;
    escaped += plain ? std::string(1, letter) : fmt::format("\\{:03o}", byte);
  }
  return fmt::format(R"sh(exec /bin/sh -c 'eval "$(printf "$1")"' sh '{}')sh", escaped);
}

std::vector<std::string> ssh_command(const PoolHost& host, std::span<const std::string> options,
                                     std::string_view script) {
  // ssh refuses a command beside the RemoteCommand of its configuration.
  std::vector<std::string> words{"ssh", "-oRemoteCommand=none"};
  words.insert(words.end(), options.begin(), options.end());
  if (host.user) words.insert(words.end(), {"-l", *host.user});
  if (host.port) words.insert(words.end(), {"-p", std::to_string(*host.port)});
  words.insert(words.end(), {"--", host.address, for_any_shell(script)});
  return words;
}

std::string ssh_destination(const PoolHost& host) {
  return (host.port ? fmt::format("-p {} ", *host.port) : "") +
         shell_word(host.user ? *host.user + "@" + host.address : host.address);
}

Pid start_ssh(const std::vector<std::string>& command, const std::array<int, 3>& streams) {
  // BatchMode does not reach the ssh of a ProxyJump, which must find neither a terminal nor a dialogue to ask in.
  const auto child = start_child({.program = command.front(),
                                  .arguments = command,
                                  .variables = {"SSH_ASKPASS_REQUIRE=never"},
                                  .streams = streams,
                                  .session = ChildSpec::Session::kOwn,
                                  .dies_with_parent = true});
  if (child) return *child;
  throw Failure{fail(Fault::kUnavailable, "{}; OpenSSH's client package has it", child.error().message)};
}

}  // namespace gpuyard
