#pragma once

#include "api/visitor.h"
#include "api/web_settings.h"
#include "web/http_server.h"

namespace gpuyard {

/// Turns HTTP requests into requests to the daemon. docs/reference/api.md lists the routes.
class Routes {
 public:
  /// Sends the daemon a line and gives its reply.
  using Ask = std::function<Result<std::string>(const std::string&)>;

  /// Requests that may be slow use `ask`, and the others `ask_briefly`, so each kind can have a thread of its own.
  Routes(WebSettings settings, Ask ask, Ask ask_briefly)
      : settings_(std::move(settings)), ask_(std::move(ask)), ask_briefly_(std::move(ask_briefly)) {}

  [[nodiscard]] HttpResponse answer(const HttpRequest& request) const;
  /// Whether the answer can wait for the history.
  [[nodiscard]] bool may_be_slow(const HttpRequest& request) const;

 private:
  class Target;

  [[nodiscard]] HttpResponse route(const HttpRequest& request) const;
  [[nodiscard]] bool is_scrape(const Target& target) const;
  void check_visitor(const HttpRequest& request, bool wants_pages) const;
  [[nodiscard]] Visitor visitor_of(const HttpRequest& request) const;
  void check_scraper(const HttpRequest& request) const;
  [[nodiscard]] HttpResponse metrics(const HttpRequest& request) const;
  [[nodiscard]] HttpResponse api(const Target& target, const Visitor& visitor) const;

  WebSettings settings_;
  Ask ask_;
  Ask ask_briefly_;
};

}  // namespace gpuyard
