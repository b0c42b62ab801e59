#include "api/client.h"
#include "api/reservation_messages.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/booking/booking.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "share/gpu_text.h"

namespace gpuyard {

int reserve_command(Arguments& arguments) {
  std::optional<std::string> gpus;
  std::optional<std::string> from;
  std::optional<std::string> length;
  std::optional<std::string> name;
  bool json = false;
  arguments.option("--gpus", "N", gpus, "How many whole GPUs; 1 by default");
  arguments.option("--from", "TIME", from,
                   "The start, such as 18:00, 'tomorrow 09:00', '2027-01-04 09:00', +2h or now");
  arguments.option("--for", "DURATION", length, "How long it lasts, such as 8h");
  arguments.option("--name", "NAME", name, "What it is for, as others will see it");
  const ChoiceFlags choice{arguments, ChoiceFlags::Crowding::kNotOffered};
  arguments.flag("--json", json, "Print JSON");
  arguments.parse();
  if (!from || !length) {
    throw Failure{fail(Fault::kInvalid, "say from when and for how long, as in `{} --gpus 2 --from 18:00 --for 8h`",
                       arguments.name())};
  }

  ReserveRequest request{choice.choice()};
  request.gpus = static_cast<std::uint16_t>(std::max<std::size_t>(1, request.indices.size()));
  if (gpus) request.gpus = parse_gpu_count(*gpus, request);
  request.from = parse_future_time(*from, wall_now()).or_throw();
  request.length = parse_duration(*length).or_throw();
  request.name = name.value_or("");
  const std::string reply = Client{}.ask(request).or_throw();
  if (json) {
    print(reply + "\n");
    return 0;
  }
  const auto [reservation, notes] = from_json<Reserved>(reply);
  print(reservation.id + "\n");
  say("reserved {} from {} until {}; `gpuyard release {}` cancels the reservation", reserved_gpus_label(reservation),
      local_time_text(reservation.from), local_time_text(reservation.until), reservation.id);
  for (const std::string& note : notes) say("{}", printable(note));
  return 0;
}

}  // namespace gpuyard
