#include "formats/page.h"

#include <fmt/core.h>

#include "base/time.h"

namespace gpuyard {
namespace {

constexpr std::string_view kIcon =
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E"
    "%3Crect width='16' height='16' rx='4' fill='%23059669'/%3E"
    "%3Cpath d='M4 12V9M8 12V4M12 12V7' stroke='white' stroke-width='2' stroke-linecap='round'/%3E%3C/svg%3E";

std::string page_with(std::string_view data) {
  return fmt::format(
      R"(<!doctype html><html lang="en"><head><meta charset="utf-8">)"
      R"(<meta http-equiv="Content-Security-Policy" content="{}">)"
      R"(<meta name="viewport" content="width=device-width, initial-scale=1"><title>gpuyard</title>)"
      R"(<link rel="icon" href="{}"><style>{}</style></head>)"
      R"(<body><div id="app"></div><noscript>This page needs JavaScript.</noscript>{}<script>{}</script></body></html>)",
      kPagePolicy, kIcon, kPageStyle, data, kPageScript);
}

}  // namespace

std::string live_page() { return page_with(""); }

std::string saved_page(std::string_view job_json, std::string_view series_json, std::string_view profile_json) {
  // The page of a job that has ended needs no date, and without one it is the same file whenever it is saved.
  const bool has_ended = job_json.find(R"("end":null)") == std::string_view::npos;
  const std::string saved_at = has_ended ? "null" : fmt::format(R"("{}")", rfc3339(wall_now()));
  return page_with(fmt::format(
      R"(<script id="saved" type="application/json">{{"job":{},"series":{},"profile":{},"saved_at":{}}}</script>)",
      job_json, series_json, profile_json, saved_at));
}

}  // namespace gpuyard
