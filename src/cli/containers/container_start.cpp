#include "cli/containers/container_start.h"

#include <fcntl.h>

#include <thread>

#include "base/child.h"
#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/genv/refusal.h"
#include "model/torch_options.h"
#include "shim/wrapped.h"

namespace gpuyard {
namespace {

std::vector<std::string> names_in(const std::string& list) {
  const auto names = split(list, ',');
  return {names.begin(), names.end()};
}

/// Indices start again at 0 inside a Slurm job's cgroup, which the engine is outside of, and behind the wall, which a
/// rootless engine is behind too. CDI's files are root's work, and so have the machine's.
std::vector<shim::OfferedGpu> offered_by(const Grant& grant) {
  constexpr std::string_view kVisible = "CUDA_VISIBLE_DEVICES=";
  const EnvironmentStatus& environment = grant.environment.value();
  const bool in_slurm_job = environment.slurm_job || environment_variable("SLURM_JOB_ID");
  std::vector<std::string> in_shell;
  for (const std::string& variable : grant.variables) {
    if (variable.starts_with(kVisible)) in_shell = names_in(variable.substr(kVisible.size()));
  }
  in_shell.resize(environment.gpus.size());
  std::vector<shim::OfferedGpu> gpus;
  for (const Attachment& gpu : environment.gpus) {
    const std::string label = gpu_label(gpu.index, gpu.mig_slot);
    const std::string& own = in_shell[gpus.size()];
    gpus.push_back({.name = in_slurm_job || environment.behind_wall ? gpu.uuid : label,
                    .aliases = {label, gpu.uuid},
                    .cdi_name = in_slurm_job ? gpu.uuid : label,
                    .in_shell = own,
                    .unconfined = in_slurm_job || own != label ? gpu.uuid : label});
  }
  return gpus;
}

std::vector<shim::OfferedGpu> offered_by_variables() {
  const std::vector<std::string> visible = names_in(environment_variable("CUDA_VISIBLE_DEVICES").value_or(""));
  const std::vector<std::string> uuids = names_in(environment_variable(kUuidsVariable).value_or(""));
  const bool by_uuid = environment_variable("SLURM_JOB_ID") && uuids.size() == visible.size();
  std::vector<shim::OfferedGpu> gpus;
  for (std::size_t at = 0; at < visible.size() && visible[at] != "-1"; ++at) {
    const std::string& name = by_uuid ? uuids[at] : visible[at];
    gpus.push_back({.name = name, .aliases = {name}, .in_shell = visible[at]});
  }
  return gpus;
}

/// The limit joins the options that the user passes in, under either of PyTorch's names for them.
std::string torch_setting(const std::string& limit, shim::ContainerCommand& command) {
  std::string options = command.variable(kTorchVariable).value_or("");
  std::string older = command.variable(kOlderTorchVariable).value_or("");
  // The older name finds nothing if the booking has moved this shell's options to the newer one.
  if (older.empty() && command.sets_variable(kOlderTorchVariable))
    older = environment_variable(kTorchVariable).value_or("");
  options = without_torch_options(options, older) + "," + older;
  command.drop_variable(kTorchVariable);
  command.drop_variable(kOlderTorchVariable);
  // It is in a file, then. A bare name that Docker does not find is unset in the container.
  if (command.variable(kOlderTorchVariable)) command.add({"-e", kOlderTorchVariable});
  change_variable(kOlderTorchVariable);
  return fmt::format("{}={}", kTorchVariable, with_torch_limit(options, limit));
}

/// The ticket goes by name alone, since everybody can read a process's arguments.
std::vector<std::string> variables_for(const Grant& grant, shim::ContainerCommand& command) {
  ::setenv(kTicketVariable, grant.ticket.value().c_str(), 1);
  std::vector<std::string> words{"-e", "GENV_ENVIRONMENT_ID=" + grant.environment->eid, "-e", kTicketVariable};
  for (const std::string& setting : grant.defaults) {
    const std::string name{variable_name(setting)};
    if (name == kTorchVariable) {
      words.insert(words.end(), {"-e", torch_setting(setting.substr(name.size() + 1), command)});
    } else if (!command.sets_variable(name) && !command.variable(name.c_str())) {
      words.insert(words.end(), {"-e", setting});
    }
  }
  return words;
}

/// Leaves a child behind that tells the daemon the container's id, once the engine has written it. Returns the words
/// that make the engine do so.
std::vector<std::string> report_container_id(Client& client, const Grant& grant,
                                             const std::optional<std::string>& own_file) {
  constexpr std::size_t kIdLength = 64;
  std::string folder = "/tmp/gpuyard-container-XXXXXX";
  if (!own_file && ::mkdtemp(folder.data()) == nullptr) throw Failure{fail_errno("cannot make a folder in /tmp")};
  const std::string file = own_file.value_or(folder + "/id");
  const pid_t engine = ::getpid();
  if (::fork() != 0) return own_file ? std::vector<std::string>{} : std::vector<std::string>{"--cidfile", file};
  ::setsid();
  const UniqueFd null = open_file("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(null.get(), stream);
  std::string id;
  for (bool engine_runs = true; engine_runs && id.size() != kIdLength; id = trim(read_file(file).value_or(""))) {
    std::this_thread::sleep_for(10ms);
    engine_runs = ::getppid() == engine;
  }
  if (!id.empty()) (void)client.ask(ContainerRequest{{.id = grant.id}, false, false, grant.ticket, id});
  if (!own_file && (::unlink(file.c_str()) == 0 || errno == ENOENT)) ::rmdir(folder.c_str());
  ::_exit(0);
}

}  // namespace

int start_container(const std::string& program, shim::ContainerCommand command, const Target& environment,
                    Keeping keeping, ContainerMounts mounts) {
  const auto engine = program.ends_with("podman") ? shim::Engine::kPodman : shim::Engine::kDocker;
  const bool is_rootless = engine == shim::Engine::kPodman && own_uid() != kRoot;
  Client client;
  const auto grant = client.ask_for<Grant>(ContainerRequest{environment, keeping == Keeping::kAsAHolder, is_rootless});
  if (!grant && grant.error().fault == Fault::kNotFound) {
    throw Failure{fail(Fault::kNotFound, "the environment {} has ended: book again, or use `genv-docker run --gpus 1`",
                       quote(environment.id.value_or(environment.eid.value_or(""))))};
  }
  const bool goes_without =
      client.was_cut_off() && environment.id && environment.id == environment_variable(kJobVariable);
  if (!grant && !goes_without) throw Failure{grant.error()};
  if (!grant)
    say("{}. The container gets this shell's GPUs, but will not be charged to its job", grant.error().message);

  const std::vector<std::string> added = grant ? variables_for(*grant, command) : std::vector<std::string>{};
  auto confined = confined_to(command, engine, grant ? offered_by(*grant) : offered_by_variables(), added);
  if (!confined) end_with_line(confined.error().fault, confined.error().message);
  if (grant) add_mounts(confined->command, program, mounts, grant->environment.value(), confined->gpus);
  if (grant && grant->wants_container_id)
    confined->command.add(report_container_id(client, *grant, command.value_of("--cidfile")));
  return become_engine(program, confined->command.words());
}

int become_engine(const std::string& program, std::span<const std::string> words) {
  std::vector<std::string> all{program};
  all.insert(all.end(), words.begin(), words.end());
  return become_program(all);
}

std::string find_engine(const std::string& name) {
  constexpr int kNoSuchEngine = 127;
  if (auto found = name.find('/') == std::string::npos ? shim::find_wrapped(name) : find_program(name)) return *found;
  say("there is no {} on the PATH: install it, or name another engine in GENV_DOCKER", quote(name));
  throw Exit{kNoSuchEngine};
}

}  // namespace gpuyard
