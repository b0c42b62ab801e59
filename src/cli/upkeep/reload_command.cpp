#include "api/client.h"
#include "api/upkeep_messages.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/json_output.h"
#include "cli/upkeep/upkeep_commands.h"
#include "formats/config.h"

namespace gpuyard {

int reload_command(Arguments& arguments) {
  const SocketFlag socket{arguments};
  arguments.parse();
  const Locations daemon = socket.locations();
  if (daemon.personal && !Connection::open(daemon.socket)) {
    load_config({}, daemon.config).or_throw();
    say("your daemon is not running. The next one will read {}, which is valid", printable(daemon.config));
    if (wants_json()) print_json(Reloaded{daemon.config});
    return 0;
  }
  const auto reloaded = Client{daemon}.ask_for<Reloaded>(ReloadRequest{}, 1min).or_throw();
  print((wants_json() ? to_json(reloaded) : "The daemon has " + reloaded_text(reloaded) + ".") + "\n");
  return 0;
}

}  // namespace gpuyard
