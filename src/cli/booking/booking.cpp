#include "cli/booking/booking.h"

#include <unistd.h>

#include <thread>

#include "base/child.h"
#include "base/log.h"
#include "base/text.h"
#include "probe/procfs.h"
#include "share/leftovers.h"

namespace gpuyard {
namespace {

// Slurm's CUDA_VISIBLE_DEVICES, which a booking overwrites.
constexpr const char* kSlurmGpusVariable = "GPUYARD_SLURM_GPUS";
// How long a place in line is worth waiting for a daemon that is away.
constexpr Duration kLongestOutage = 10min;
constexpr Duration kBetweenNotices = 10s;
// A waiter that asks rarely costs the daemon next to nothing.
constexpr Duration kHold = 5min;
constexpr Duration kPatience = 10s;

/// `JOB:0,1`, so that it is not taken for another job's.
std::string slurm_gpus_prefix() { return environment_variable("SLURM_JOB_ID").value_or("") + ":"; }

}  // namespace

ChoiceFlags::ChoiceFlags(Arguments& arguments, Crowding crowding) {
  arguments.option(
      "--index", "I[,I...]", index_,
      "Book these GPUs, or the first free ones if you ask for fewer: indices, MIG labels such as 1:0, or UUIDs");
  arguments.option("--gpu-type", "NAME", gpu_type_, "Only GPUs with this in their name, such as a100");
  arguments.option("--min-memory", "SIZE", min_memory_, "Only GPUs with at least this much memory");
  if (crowding == Crowding::kNotOffered) return;
  arguments.flag("-o,--over-subscribe", over_subscribe_, "If too few are free, share GPUs that are booked already");
}

GpuChoice ChoiceFlags::choice() const {
  GpuChoice choice{.gpu_type = gpu_type_, .over_subscribe = over_subscribe_, .among = slurm_gpus()};
  if (min_memory_) choice.min_memory = parse_gpu_memory(*min_memory_).or_throw();
  if (!index_) return choice;
  for (const std::string_view name : split(*index_, ',')) choice.indices.emplace_back(trim(name));
  if (choice.indices.empty()) throw Failure{fail(Fault::kInvalid, "--index names no GPU: write one such as 0")};
  return choice;
}

std::uint16_t parse_gpu_count(const std::string& text, const GpuChoice& choice) {
  const std::uint16_t count = parse_count(text, "--gpus").or_throw();
  if (count == 0 && !choice.indices.empty())
    throw Failure{fail(Fault::kInvalid, "--gpus 0 books no GPU, but --index names one: leave one of the two out")};
  return count;
}

TermsFlags::TermsFlags(Arguments& arguments) : choice_(arguments) {
  arguments.flag("--wait", wait_, "Wait in the queue if the GPUs are not free");
  arguments.option("--time", "DURATION", time_, "End the job after this long, such as 2h; `extend` gives it more");
}

Terms TermsFlags::terms() const {
  Terms terms{choice_.choice(), time_ ? std::optional{parse_duration(*time_).or_throw()} : std::nullopt, wait_};
  terms.visible = inherited_gpus();
  if (wait_) terms.hold = kHold;
  return terms;
}

std::optional<std::vector<std::string>> slurm_gpus() {
  if (!environment_variable("SLURM_JOB_ID")) return std::nullopt;
  const std::string prefix = slurm_gpus_prefix();
  const std::string kept = environment_variable(kSlurmGpusVariable).value_or("");
  const std::string visible =
      kept.starts_with(prefix) ? kept.substr(prefix.size()) : environment_variable("CUDA_VISIBLE_DEVICES").value_or("");
  const auto names = split(visible, ',');
  return std::vector<std::string>{names.begin(), names.end()};
}

std::vector<std::string> inherited_gpus() {
  if (environment_variable("SLURM_JOB_ID")) return {};
  std::string visible = environment_variable("CUDA_VISIBLE_DEVICES").value_or("");
  const auto recorded = environment_variable(kDevicesVariable);
  if (!recorded && environment_variable(kJobVariable)) return {};
  if (recorded && recorded->starts_with(visible + ":")) visible = recorded->substr(visible.size() + 1);
  std::vector<std::string> names;
  // CUDA, too, stops at the first word that names no GPU.
  for (const std::string_view word : split(visible, ',')) {
    const std::string_view name = trim(word);
    if (const auto index = to_number<std::uint16_t>(name)) {
      names.push_back(std::to_string(*index));
    } else if (name.starts_with("GPU-") || name.starts_with("MIG-")) {
      names.emplace_back(name);
    } else {
      break;
    }
  }
  return names;
}

void say_what_is_left(const std::string& job_id, std::span<const Pid> members) {
  std::vector<Process> living;
  for (const Pid pid : members) {
    if (auto process = read_process(pid); process && is_alive(process->id)) living.push_back(std::move(*process));
  }
  if (!living.empty()) say("{}", leftovers_text(job_id, living));
}

bool booked_outside_slurm_job() {
  return environment_variable("SLURM_JOB_ID") &&
         !environment_variable(kSlurmGpusVariable).value_or("").starts_with(slurm_gpus_prefix());
}

Result<Grant> await_grant(Client& client, const std::string& request_line) {
  bool hint = ::isatty(STDIN_FILENO) == 1;
  return await_grant(client, request_line, [&](const std::string& text, bool in_line) {
    say("{}{}", text, in_line && std::exchange(hint, false) ? ". Ctrl-C leaves the queue" : "");
  });
}

Result<Grant> await_grant(Client& client, const std::string& request_line,
                          const std::function<void(const std::string& text, bool in_line)>& tell) {
  const auto terms = from_json<BookRequest>(request_line);
  Instant last_answered = instant_now();
  std::size_t shown_place = 0;
  Instant shown_at;
  for (Duration pause = 50ms;;) {
    const auto reply = client.ask_line(request_line, kPatience + terms.hold.value_or(0s));
    const Instant now = instant_now();
    if (!reply) {
      // A waiter outlasts a daemon that is busy or away. A sweep has many, so they ask ever more rarely meanwhile.
      const bool may_pass =
          reply.error().fault == Fault::kPending || (terms.wait && client.was_cut_off() && client.has_found_daemon());
      if (!may_pass || now - last_answered > kLongestOutage + terms.hold.value_or(0s)) return reply.error();
      std::this_thread::sleep_for(std::exchange(pause, std::min<Duration>(2 * pause, 2s)));
      continue;
    }
    pause = 50ms;
    auto grant = from_json<Grant>(*reply);
    for (const std::string& note : grant.notes) tell(printable(note), false);
    if (!grant.waiting) return grant;
    last_answered = now;
    const Waiting& waiting = *grant.waiting;
    // A sweep's hundred commands share one terminal.
    if (shown_place == 0 ||
        (waiting.place != shown_place && (waiting.place <= 3 || now - shown_at > kBetweenNotices))) {
      tell(fmt::format("waiting, place {} of {}: {}", waiting.place, waiting.length, printable(waiting.reason)), true);
      shown_place = waiting.place;
      shown_at = now;
    }
    std::this_thread::sleep_for(waiting.pause);
  }
}

std::vector<std::string> variable_changes(const Grant& grant, const std::string& program) {
  std::vector<std::string> changes = grant.variables;
  changes.insert(changes.end(), grant.unset.begin(), grant.unset.end());
  std::ranges::move(framework_changes(grant.defaults, program), std::back_inserter(changes));
  for (const std::string& variable : grant.variables) {
    if (variable_name(variable) != "CUDA_VISIBLE_DEVICES") continue;
    changes.push_back(fmt::format("{}={}:{}", kDevicesVariable, variable.substr(variable.find('=') + 1),
                                  join(inherited_gpus(), ",")));
  }
  if (const auto gpus = slurm_gpus())
    changes.push_back(fmt::format("{}={}{}", kSlurmGpusVariable, slurm_gpus_prefix(), join(*gpus, ",")));
  const std::string path = environment_variable("PATH").value_or("/bin:/usr/bin");
  if (std::ranges::count(split(path, ':'), shim_folder()) == 0)
    changes.push_back(fmt::format("PATH={}:{}", join(shim_folders(), ":"), path));
  return changes;
}

std::string shim_folder() { return parent_folder(program_folder()) + "/libexec/gpuyard/shims"; }

std::vector<std::string> shim_folders() {
  std::vector<std::string> folders;
  for (const char* engine : {"docker", "podman"}) {
    if (find_program(engine)) folders.push_back(fmt::format("{}/for-{}", shim_folder(), engine));
  }
  folders.push_back(shim_folder());
  return folders;
}

}  // namespace gpuyard
