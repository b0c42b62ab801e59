#include "service/reloader.h"

#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"

namespace gpuyard {
namespace {

struct NextConfig {
  Reloaded answer;
  Config config;
  Links links;
  WebSettings web;
};

NextConfig read_next_config(const Reloader::Program& program, Links links, WebSettings web) {
  const std::string path = program.flags.config.value_or(program.locations.config);
  // It would read as empty, and so bring back every default.
  if (struct stat file{}; ::stat(path.c_str(), &file) == 0 && S_ISFIFO(file.st_mode))
    throw Failure{fail(Fault::kInvalid, "{} is a pipe, which can be read only once: name a file", printable(path))};
  // Apart, since g++ 12 frees a nested member twice if a later initializer throws.
  Config config = load_config(program.flags, path).or_throw();
  NextConfig next{{path}, std::move(config), std::move(links), std::move(web)};
  next.answer.needs_restart = keep_what_needs_a_restart(next.config, program.started_with);
  program.complete(next.config);
  follow_config(next.config, program.locations.personal, next.links, next.web);
  return next;
}

}  // namespace

Reloader::Reloader(Server& server, Service& service, Program program)
    : server_(server), program_(std::move(program)), thread_(server.loop()) {
  service.on<ReloadRequest>([this](const Exchange& exchange, ReloadRequest /*request*/) {
    require_keeper(exchange.caller, "have it read its configuration again");
    reload(reply_to<Reloaded>(exchange));
  });
  server.when_told_to_reload([this] { reload([](const Result<Reloaded>& /*logged*/) {}); });
}

void Reloader::reload(std::function<void(Result<Reloaded>)> done) {
  thread_.run(
      [program = program_, links = server_.links(), web = server_.web_settings()] {
        return outcome_of([&] { return read_next_config(program, links, web); });
      },
      [this, done = std::move(done)](Result<NextConfig> next) {
        if (!next) {
          const std::string& problem = next.error().message;
          const Error error{next.error().fault, fmt::format("{}{} The daemon keeps its old configuration", problem,
                                                            problem.ends_with('?') ? "" : ".")};
          say("{}", error.message);
          return done(error);
        }
        server_.change_site(std::move(next->links), std::move(next->web));
        program_.apply(next->config);
        say("{}", reloaded_text(next->answer));
        done(std::move(next->answer));
      });
}

}  // namespace gpuyard
