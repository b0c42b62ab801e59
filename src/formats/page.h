#pragma once

#include <string>
#include <string_view>

namespace gpuyard {

// The bundle of ui/, compiled in by the build.
extern const std::string_view kPageScript;
extern const std::string_view kPageStyle;

/// Lets a page run its own inline code and ask its own server, and nothing else.
constexpr std::string_view kPagePolicy =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'";

/// The page that the web process serves at every address; it asks the API for what to show.
std::string live_page();

/// One job's page with its data inside. The arguments come from to_json, which leaves no `<` in them.
std::string saved_page(std::string_view job_json, std::string_view series_json, std::string_view profile_json = "null");

}  // namespace gpuyard
