#include "base/log.h"
#include "cli/genv/plumbing_commands.h"
#include "cli/json_output.h"
#include "cli/output.h"

namespace gpuyard {

void print_version(std::string_view version) {
  if (wants_json()) return print_json(JsonField{"version", std::string{version}});
  print(fmt::format("{}\n", version));
}

/// Scripts compare the number to learn which commands there are, so it is that of the Genv whose commands these are.
int genv_version_command(Arguments& arguments) {
  constexpr std::string_view kGenvVersion = "1.4.3";
  arguments.parse();
  print_version(kGenvVersion);
  if (::isatty(STDERR_FILENO) == 1)
    say("this is gpuyard {}, which has the commands of Genv {}", GPUYARD_VERSION, kGenvVersion);
  return 0;
}

}  // namespace gpuyard
