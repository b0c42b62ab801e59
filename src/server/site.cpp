#include "server/site.h"

#include <pwd.h>
#include <sys/socket.h>

#include <thread>

#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "base/text_file.h"
#include "formats/exposure.h"
#include "formats/listening.h"
#include "server/control_server.h"
#include "server/randomness.h"

namespace gpuyard {
namespace {

// Below the ports that the kernel hands to outgoing connections, which could otherwise take ours between two runs.
constexpr std::uint16_t kFirstPersonalPort = 20000;
constexpr std::uint16_t kPersonalPorts = 10000;

/// The web process of a daemon that was just killed takes a moment to let go.
Result<UniqueFd> listen_patiently(Address& address) {
  auto listener = listen_on(address);
  for (int attempt = 0; attempt < 20 && !listener && listener.error().fault == Fault::kRefused; ++attempt) {
    std::this_thread::sleep_for(25ms);
    listener = listen_on(address);
  }
  return listener;
}

Result<UniqueFd> listen_on_personal_port(Address& address, History& history) {
  const auto usual = to_number<std::uint16_t>(history.settings().get("port").value_or(""));
  address.port = usual;
  Result<UniqueFd> listener = usual ? listen_patiently(address) : Error{};
  for (int attempt = 0; attempt < 100 && !listener; ++attempt) {
    address.port = static_cast<std::uint16_t>(kFirstPersonalPort + random_number() % kPersonalPorts);
    listener = listen_on(address);
  }
  if (listener && !usual) history.settings().stage("port", std::to_string(*address.port));
  if (listener && usual && usual != address.port)
    say("port {} is taken, so earlier links need port {} this time", *usual, *address.port);
  return listener;
}

std::string personal_secret(History& history) {
  const std::string secret = history.settings().get("secret").value_or(random_secret());
  history.settings().stage("secret", secret);
  return secret;
}

Result<> choose_web_user(const std::string& name, WebSettings& settings) {
  if (own_uid() != kRoot) return {};
  const passwd* user = ::getpwnam(name.c_str());
  if (user == nullptr || user->pw_uid == 0) {
    return fail(Fault::kInvalid, "the pages cannot be served as {}: set [web] user to an account other than root",
                quote(name));
  }
  settings.uid = Uid{user->pw_uid};
  settings.gid = Gid{user->pw_gid};
  return {};
}

/// The web process asks the kernel who connects. Unlike an owner or a group on the file, that needs no root.
Result<Uid> find_proxy_user(const std::string& proxy) {
  const passwd* user = ::getpwnam(proxy.c_str());
  if (const auto uid = user == nullptr ? to_number<std::uint32_t>(proxy) : user->pw_uid) return Uid{*uid};
  return fail(Fault::kInvalid, "there is no account {}: set [web] proxy_user to the one that the proxy runs as",
              quote(proxy));
}

Result<std::string> read_metrics_token(const std::string& path) {
  constexpr std::size_t kShortest = 16;
  constexpr std::size_t kLongest = 4096;
  const auto text = read_text_file(path, kLongest + 1);
  if (!text) return fail(Fault::kInvalid, "cannot read [metrics] token_file {}: {}", printable(path), errno_text());
  std::string token{trim(*text)};
  if (token.size() >= kShortest && text->size() <= kLongest && printable(token) == token) return token;
  return fail(Fault::kInvalid, "{} must hold one line of {} to {} characters, such as from `openssl rand -hex 32`",
              printable(path), kShortest, kLongest);
}

/// A proxy may strip it or not, so it must not look like the start of a route.
Result<std::string> path_prefix(const std::string& url) {
  constexpr auto kTaken = std::to_array<std::string_view>({"api", "job", "node", "waste", "metrics", "healthz"});
  std::string prefix = url.substr(std::min(url.size(), url.find('/', url.find("//") + 2)));
  const auto parts = split(prefix, '/');
  if (parts.empty() || std::ranges::count(kTaken, parts.front()) == 0) return prefix;
  return fail(Fault::kInvalid, "/{} is one of the pages' own paths: give [web] url another, such as /gpus",
              parts.front());
}

/// Who may ask. Throws Failure.
void set_up_access(const Config& config, WebSettings& settings) {
  settings.privacy = config.privacy;
  if (config.proxy_socket) settings.proxy = find_proxy_user(config.proxy_user).or_throw();
  settings.metrics_token = config.metrics.token_file ? read_metrics_token(*config.metrics.token_file).or_throw() : "";
  if (!config.privacy.enabled) return;
  if (config.private_for) {
    say("jobs are private, as under PrivateData in {}; `[web] private = false` shows them to everyone",
        printable(*config.private_for));
  }
  if (!config.proxy_socket) say("jobs are private and there is no [web] proxy_socket, so nobody can see the pages");
  if (!config.metrics.token_file)
    say("jobs are private and there is no [metrics] token_file, so Prometheus cannot scrape this daemon");
}

void say_who_can_see(const Config& config, const Address& address, const WebSettings& settings) {
  const bool is_view = !config.view.server.url.empty();
  const bool is_public = !settings.privacy.enabled && settings.secret.empty();
  if (!address.is_loopback()) {
    say("{}", exposure_text({address, is_public && settings.pages == WebSettings::Pages::kForAll,
                             is_public && settings.metrics_token.empty()},
                            is_view));
  }
  if (settings.privacy.enabled && !settings.metrics_token.empty() && !is_view)
    say("whoever can query Prometheus sees every job: set `[web] private = true` on a cluster view too");
}

}  // namespace

void follow_config(const Config& config, bool personal, Links& links, WebSettings& settings) {
  links.base = config.url.value_or(links.own_base);
  links.job_template = config.job_link;
  settings.public_host = url_address(links.base).value_or(Address{}).host;
  settings.prefix = path_prefix(links.base).or_throw();
  // Only its owner can reach a personal daemon.
  if (!personal) set_up_access(config, settings);
  if (const auto listen = parse_address(links.listen)) say_who_can_see(config, *listen, settings);
}

Result<Site> open_site(const Config& config, bool personal, History& history) {
  Site site;
  if (auto chosen = choose_web_user(config.web_user, site.settings); !chosen) return chosen.error();
  Address address = config.listen.value_or(Address{"127.0.0.1", kUsualPort});
  auto listener = personal && !config.listen ? listen_on_personal_port(address, history) : listen_patiently(address);
  if (!listener)
    return fail(listener.error().fault, "{}; choose another address with --listen", listener.error().message);
  site.listeners.push_back(std::move(*listener));
  const Address listen = address;
  site.settings.loopback = address.is_loopback();
  const bool everywhere = address.host == "0.0.0.0" || address.host == "::";
  if (config.metrics_only && !address.is_loopback()) {
    say("metrics at http://{}/metrics", address.text());
    site.settings.pages = WebSettings::Pages::kForLoopback;
    address.host = "127.0.0.1";
    // Otherwise nobody could reach the pages, and every link would be dead.
    if (!everywhere) site.listeners.push_back(listen_patiently(address).or_throw());
  } else if (everywhere) {
    address.host = host_name();
  }
  site.links = {.secret = personal ? personal_secret(history) : "",
                .listen = listen.text(),
                .own_base = "http://" + address.text()};
  site.settings.secret = site.links.secret;
  follow_config(config, personal, site.links, site.settings);
  if (config.proxy_socket && !personal)
    site.listeners.push_back(listen_on_path(*config.proxy_socket, 0666, "[web] proxy_socket").or_throw());
  history.commit();
  return site;
}

Result<Site> open_metrics_site(Address address, std::string_view flags) {
  // Any `Host` is served, since the reverse proxies in front of nvitop-exporter pass on their own.
  Site site{.settings = {.pages = WebSettings::Pages::kNone, .loopback = false}};
  if (auto chosen = choose_web_user(Config{}.web_user, site.settings); !chosen) return chosen.error();
  auto listener = listen_patiently(address);
  if (!listener) return fail(Fault::kUnavailable, "{}; choose another {}", printable(listener.error().message), flags);
  site.listeners.push_back(std::move(*listener));
  site.links.base = "http://" + address.text();
  if (!address.is_loopback())
    say("{}", exposure_text(address, "the GPUs' readings and which users are on them, with no login: in /metrics"));
  return site;
}

}  // namespace gpuyard
