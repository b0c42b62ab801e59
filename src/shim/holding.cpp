#include "shim/holding.h"

#include <algorithm>

#include "api/connection.h"
#include "api/gpu_locks.h"
#include "api/locations.h"
#include "api/wall_notice.h"
#include "base/log.h"
#include "base/text.h"

namespace gpuyard::shim {
namespace {

constexpr Duration kPatience = 1s;
constexpr Duration kPatienceWhileAway = 50ms;

Holding holding_of(const EnvironmentStatus& environment, std::vector<Pid> members) {
  Holding holding{.members = std::move(members)};
  for (const Attachment& gpu : environment.gpus) {
    // Indices start again at 0 inside a Slurm job's cgroup, and behind the wall.
    const bool by_uuid = gpu.mig_slot || environment.slurm_job || environment.behind_wall;
    holding.gpus.push_back({by_uuid ? std::nullopt : std::optional{gpu.index}, gpu.uuid, gpu.fraction, gpu.index});
    if (gpu.fraction) holding.capacity = environment.config.gpu_memory.value_or(size_text(*gpu.fraction));
  }
  return holding;
}

Holding holding_in(const char* variable) {
  Holding holding{.capacity = environment_variable("GENV_GPU_MEMORY").value_or("")};
  const auto size = parse_size(holding.capacity);
  const std::string visible = environment_variable(variable).value_or("");
  for (const std::string_view name : split(visible, ',')) {
    const auto index = to_number<int>(trim(name));
    if (index && *index < 0) break;  // As CUDA reads it.
    holding.gpus.push_back({index, std::string{trim(name)}, size ? std::optional{*size} : std::nullopt});
  }
  return holding;
}

}  // namespace

HoldingSource::HoldingSource()
    : id_(environment_variable(kJobVariable)),
      job_daemon_(id_ ? environment_variable(kDaemonVariable) : std::nullopt) {}

std::optional<Holding> HoldingSource::ask() {
  // No daemon is in reach from there.
  if (is_in_genv_container()) return holding_in(kUuidsVariable);
  const auto grant = ask_daemon();
  const bool was_away = std::exchange(is_away_, false);
  if (grant && grant->environment) {
    id_ = grant->environment->id;
    return last_ = holding_of(*grant->environment, grant->members.value_or(std::vector<Pid>{}));
  }
  if (!id_) return std::nullopt;
  if (grant || grant.error().fault == Fault::kNotFound) {
    say("the booking {} has ended: book again, or see every GPU with `gpuyard gpus`", printable(*id_));
    return Holding{};
  }
  is_away_ = true;
  if (!was_away) say("{}; showing the booking as it was last known", grant.error().message);
  return last_ ? *last_ : holding_in("CUDA_VISIBLE_DEVICES");
}

void HoldingSource::tell_of_wall(bool in_environment) const {
  const std::string socket =
      job_daemon_.value_or(environment_variable("GPUYARD_SOCKET").value_or(system_locations().socket));
  if (const auto wall = WallNotice::read(socket); !wall || !wall->shuts_this_process_out()) return;
  say("a GPU of this machine opens only to whoever has booked it: {}. `gpuyard gpus` and `gpuyard top` show them all",
      in_environment ? "`gpuyard attach --count 1`" : "`gpuyard run -- COMMAND`, or `gpuyard activate --gpus 1`");
}

bool HoldingSource::is_marked(Pid pid) const {
  if (!id_ && !is_in_genv_container()) return false;
  const std::string variables = read_file(fmt::format("/proc/{}/environ", raw(pid))).value_or("");
  const auto settings = split(variables, '\0');
  const auto has = [&](const char* name, const std::string& value) {
    return std::ranges::count(settings, fmt::format("{}={}", name, value)) > 0;
  };
  if (!id_) return has("GENV_ENVIRONMENT_ID", environment_variable("GENV_ENVIRONMENT_ID").value_or(""));
  return has(kJobVariable, *id_) && (!job_daemon_ || has(kDaemonVariable, *job_daemon_));
}

Result<Grant> HoldingSource::ask_daemon() const try {
  const Locations daemon = job_daemon_ ? Locations{.socket = *job_daemon_} : chosen_locations();
  if (daemon.personal && ::access(daemon.socket.c_str(), F_OK) == 0) claim_personal_folder(daemon).or_throw();
  EnvironmentRequest request;
  request.id = id_;
  request.with_members = true;
  auto connection = Connection::open(daemon.socket);
  const auto reply = connection ? connection->exchange(request_line(request), is_away_ ? kPatienceWhileAway : kPatience)
                                : std::nullopt;
  if (!reply) return fail_errno("no answer from the daemon at {}", printable(daemon.socket));
  if (const auto error = error_in(*reply)) return *error;
  return from_json<Grant>(*reply);
} catch (const Failure& failure) {
  return fail(Fault::kUnavailable, "{}", failure.error.message);
}

}  // namespace gpuyard::shim
