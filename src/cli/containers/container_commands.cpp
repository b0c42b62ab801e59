#include "cli/containers/container_commands.h"

#include "api/gpu_locks.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/booking/booking.h"
#include "cli/containers/container_start.h"
#include "cli/genv/refusal.h"
#include "cli/output.h"
#include "cli/shell/shell_variables.h"
#include "shim/wrapped.h"

namespace gpuyard {
namespace {

constexpr std::string_view kGenvDockerHelp = R"(Books GPUs for as long as a container lives, and runs it on them.

Usage: genv-docker run [OPTIONS] [DOCKER'S OPTIONS] IMAGE [COMMAND]

  --gpus N            How many GPUs to book; none by default, or 1 with --gpu-memory
  --gpu-memory SIZE   Book only this much of each GPU's memory, such as 4GiB; compute is still shared
  --eid ID            Join your environment of this id, or give the new one this id
  --wait              Wait in the queue if the GPUs are not free
  --time DURATION     End the booking after this long
  --over-subscribe    If too few are free, share GPUs that are booked already
  --no-attach         Only configure, and book nothing
  --no-activate       Book nothing, and use the GPUs of --eid or of this shell's environment
  --shims             Give it an nvidia-smi that shows the booking, and `genv lock`; the image needs glibc
  --device-locks      Mount its GPUs' locks, so that `lock` inside and outside take turns
  --dry-run           Print the engine's command, and neither book nor run

Any other command goes to the engine as it is. GENV_DOCKER names the engine: docker by default, or podman.

Example:
  $ genv-docker run --gpus 1 --wait --rm pytorch/pytorch python train.py
)";

constexpr auto kGenvSwitches = std::to_array<std::string_view>(
    {"--activate", "--no-activate", "--attach", "--no-attach", "--shims", "--no-shims", "--device-locks",
     "--no-device-locks", "--over-subscribe", "--no-over-subscribe", "--dry-run", "--wait"});
constexpr auto kGenvOptions = std::to_array<std::string_view>({"--gpus", "--gpu-memory", "--eid", "--time"});

bool is_dockers_attach(const shim::EngineOption& option) { return option.name == "--attach" && option.value; }

/// Docker's `--attach STREAM` is spelled as Genv's switch is, so it becomes one word.
std::vector<std::string> with_streams_joined(std::span<const std::string> given) {
  std::vector<std::string> words{given.begin(), given.end()};
  for (;;) {
    const auto command = shim::ContainerCommand::read(words, kGenvSwitches);
    if (!command || command->rest.empty() || command->options.empty()) return words;
    const std::string stream = lower_case(command->rest.front());
    if (command->options.back().words.back() != "--attach" || command->options.back().value ||
        (stream != "stdin" && stream != "stdout" && stream != "stderr"))
      return words;
    const auto word = words.end() - std::ssize(command->rest);
    *std::prev(word) += "=" + *word;
    words.erase(word);
  }
}

/// Genv's options, which stand among the engine's.
class GenvDockerFlags {
 public:
  explicit GenvDockerFlags(shim::ContainerCommand& command) : given_(command) {
    std::erase_if(command.options, [](const shim::EngineOption& option) {
      if (is_dockers_attach(option)) return false;
      const bool takes_value = std::ranges::count(kGenvOptions, option.name) > 0;
      if (takes_value && !option.value)
        throw Failure{fail(Fault::kInvalid, "{} needs a value: see `genv-docker --help`", option.name)};
      return takes_value || std::ranges::count(kGenvSwitches, option.name) > 0;
    });
  }

  /// The last of `--NAME` and `--no-NAME` decides.
  [[nodiscard]] bool is_on(std::string_view name, bool usual = false) const {
    for (const shim::EngineOption& option : given_.options) {
      if (option.name == fmt::format("--{}", name) && !is_dockers_attach(option)) usual = true;
      if (option.name == fmt::format("--no-{}", name)) usual = false;
    }
    return usual;
  }

  [[nodiscard]] ContainerMounts mounts() const { return {is_on("shims"), is_on("device-locks")}; }

  [[nodiscard]] ActivateRequest request() const {
    ActivateRequest request{.eid = given_.value_of("--eid")};
    request.over_subscribe = is_on("over-subscribe");
    request.wait = is_on("wait");
    request.among = slurm_gpus();
    request.visible = inherited_gpus();
    if (const auto time = given_.value_of("--time")) request.time = parse_duration(*time).or_throw();
    EnvironmentConfig config{.gpu_memory = given_.value_of("--gpu-memory")};
    if (config.gpu_memory) parse_gpu_memory(*config.gpu_memory).or_throw();
    if (const auto count = given_.value_of("--gpus")) config.gpus = parse_count(*count, "--gpus").or_throw();
    if (!config.gpus && (config.gpu_memory || request.wait)) config.gpus = 1;
    request.gpus = is_on("attach", true) ? config.gpus.value_or(0) : 0;
    if (!request.eid) config.name = given_.value_of("--name").value_or(given_.rest.front());
    // Whoever joins an environment and sets nothing leaves its configuration alone.
    if (config.name || config.gpus) request.config = config;
    return request;
  }

 private:
  shim::ContainerCommand given_;
};

void ask_engine_for(shim::ContainerCommand& command, const std::string& gpus) {
  command.options.insert(command.options.begin(), {{"--gpus", gpus}, "--gpus", gpus});
}

/// Which GPUs they will be is known only once they are booked.
void print_dry_run(const std::string& engine, shim::ContainerCommand command, const ActivateRequest& request,
                   ContainerMounts mounts) {
  if (mounts.shims) command.add(shim_mounts());
  if (mounts.device_locks && request.gpus > 0)
    command.add({"-v", fmt::format("{}:{}/INDEX.lock", lock_file_path("UUID"), kContainersLocks)});
  if (request.eid) command.options.insert(command.options.begin(), {{"-e", "GENV_ENVIRONMENT_ID=" + *request.eid}});
  if (request.gpus > 0) ask_engine_for(command, std::to_string(request.gpus));
  std::vector<std::string> words{shell_word(engine)};
  std::ranges::transform(command.words(), std::back_inserter(words), shell_word);
  print(printable(join(words, " ")) + "\n");
}

int run_in_environment(const std::string& engine, shim::ContainerCommand command, const ActivateRequest& request,
                       ContainerMounts mounts) {
  const auto environment = request.eid ? Target{.eid = request.eid} : named_environment();
  if (!environment && request.gpus > 0)
    throw Failure{
        fail(Fault::kInvalid, "--no-activate books nothing: leave it out, or name an environment with --eid")};
  if (!environment) return become_engine(engine, command.words());
  ask_engine_for(command, request.gpus > 0 ? std::to_string(request.gpus) : "all");
  return start_container(engine, command, *environment, Keeping::kAsAHolder, mounts);
}

}  // namespace

int engine_wrapper_main(const std::string& engine, std::span<const std::string> words) {
  const auto environment = shim::is_bypassed() ? std::nullopt : named_environment();
  const std::string program = find_engine(engine);
  const auto command = environment ? shim::ContainerCommand::read(words) : std::nullopt;
  if (!command || !reaches_gpus(*command)) return become_engine(program, words);
  return start_container(program, *command, *environment, Keeping::kAsAMember);
}

int genv_docker_main(std::span<const std::string> words) {
  const std::string name = environment_variable("GENV_DOCKER").value_or("docker");
  auto command = shim::ContainerCommand::read(with_streams_joined(words), kGenvSwitches);
  const bool wants_help = command ? std::ranges::count(command->options, "--help", &shim::EngineOption::name) > 0
                                  : words.empty() || words[0] == "--help" || words[0] == "-h";
  if (wants_help) {
    print_wrapped(kGenvDockerHelp);
    return 0;
  }
  if (!command) return become_engine(find_engine(name), words);
  if (command->before.back() != "run")
    throw Failure{fail(Fault::kInvalid, "a container that is not running cannot hold GPUs: use `genv-docker run`")};
  const GenvDockerFlags flags{*command};
  if (command->rest.empty()) throw Failure{fail(Fault::kInvalid, "an IMAGE is required: see `genv-docker --help`")};
  const ActivateRequest request = flags.request();
  if (flags.is_on("dry-run")) {
    print_dry_run(name, *command, request, flags.mounts());
    return 0;
  }
  const std::string engine = find_engine(name);
  if (!flags.is_on("activate", true)) return run_in_environment(engine, *command, request, flags.mounts());
  Client client;
  const auto grant = await_grant(client, request_line(request));
  if (!grant) end_refused(grant.error(), request);
  // Without a request for GPUs, it also runs where the engine knows none.
  if (!grant->environment->gpus.empty()) ask_engine_for(*command, "all");
  return start_container(engine, *command, {.id = grant->id}, Keeping::kAsAHolder, flags.mounts());
}

}  // namespace gpuyard
