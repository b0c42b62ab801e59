#include "cli/booking/booking.h"

#include <unistd.h>

#include <thread>

#include "base/child.h"
#include "base/log.h"
#include "base/text.h"

namespace gpuyard {
namespace {

// Slurm's CUDA_VISIBLE_DEVICES, which a booking overwrites.
constexpr const char* kSlurmGpusVariable = "GPUYARD_SLURM_GPUS";
// How long a place in line is worth waiting for a daemon that is away.
constexpr Duration kLongestOutage = 10min;
constexpr Duration kBetweenNotices = 10s;

std::string name_in(std::string_view assignment) { return std::string{assignment.substr(0, assignment.find('='))}; }

void add_defaults(const Grant& grant, std::vector<std::string>& changes) {
  const std::string recorded = environment_variable(kDefaultsVariable).value_or("");
  const std::vector<std::string_view> earlier = split(recorded, ' ');
  const auto is_users_own = [&](const std::string& name) {
    const auto value = environment_variable(name.c_str());
    return value && std::ranges::count(earlier, name + "=" + *value) == 0;
  };
  std::vector<std::string> ours;
  for (const std::string& setting : grant.defaults) {
    const std::string name = name_in(setting);
    // JAX fails when it finds both spellings.
    const bool clashes = name == "XLA_PYTHON_CLIENT_MEM_FRACTION" && is_users_own("XLA_CLIENT_MEM_FRACTION");
    if (!is_users_own(name) && !clashes) ours.push_back(setting);
  }
  for (const std::string_view setting : earlier) {
    const std::string name = name_in(setting);
    if (!is_users_own(name) && std::ranges::count(ours, name, name_in) == 0) changes.push_back(name);
  }
  changes.insert(changes.end(), ours.begin(), ours.end());
  changes.push_back(ours.empty() ? kDefaultsVariable : fmt::format("{}={}", kDefaultsVariable, join(ours, " ")));
}

/// `JOB:0,1`, so that it is not taken for another job's.
std::string slurm_gpus_prefix() { return environment_variable("SLURM_JOB_ID").value_or("") + ":"; }

}  // namespace

ChoiceFlags::ChoiceFlags(Arguments& arguments) {
  arguments.option(
      "--index", "I[,I...]", index_,
      "Book these GPUs, or the first --gpus of them that are free: indices, MIG labels such as 1:0, or UUIDs");
  arguments.option("--gpu-type", "NAME", gpu_type_, "Only cards with this in their name, such as a100");
  arguments.option("--min-memory", "SIZE", min_memory_, "Only cards with at least this much memory");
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
  arguments.flag("--wait", wait_, "Wait in line for the GPUs, rather than be refused");
  arguments.option("--time", "DURATION", time_, "End the job after this long, such as 2h; `extend` gives it more");
}

Terms TermsFlags::terms() const {
  return {choice_.choice(), time_ ? std::optional{parse_duration(*time_).or_throw()} : std::nullopt, wait_};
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

bool booked_outside_slurm_job() {
  return environment_variable("SLURM_JOB_ID") &&
         !environment_variable(kSlurmGpusVariable).value_or("").starts_with(slurm_gpus_prefix());
}

Result<Grant> await_grant(Client& client, const std::string& request_line) {
  bool hint = ::isatty(STDIN_FILENO) == 1;
  return await_grant(client, request_line, [&](const std::string& text, bool in_line) {
    say("{}{}", text, in_line && std::exchange(hint, false) ? ". Ctrl-C leaves the line" : "");
  });
}

Result<Grant> await_grant(Client& client, const std::string& request_line,
                          const std::function<void(const std::string& text, bool in_line)>& tell) {
  std::optional<Instant> last_in_line;
  std::size_t shown_place = 0;
  Instant shown_at;
  while (true) {
    const auto reply = client.ask_line(request_line);
    const Instant now = instant_now();
    if (!reply) {
      if (!client.was_cut_off() || !last_in_line || now - *last_in_line > kLongestOutage) return reply.error();
      std::this_thread::sleep_for(200ms);
      continue;
    }
    auto grant = from_json<Grant>(*reply);
    for (const std::string& note : grant.notes) tell(printable(note), false);
    if (!grant.waiting) return grant;
    last_in_line = now;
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

std::vector<std::string> variable_changes(const Grant& grant) {
  std::vector<std::string> changes = grant.variables;
  changes.insert(changes.end(), grant.unset.begin(), grant.unset.end());
  add_defaults(grant, changes);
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
