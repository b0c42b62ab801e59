#include "cli/containers/container_start.h"

#include <fcntl.h>

#include <thread>

#include "base/child.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/genv/refusal.h"
#include "shim/wrapped.h"

namespace gpuyard {
namespace {

std::vector<shim::OfferedGpu> offered_by(const EnvironmentStatus& environment) {
  // Indices start again at 0 inside a Slurm job's cgroup, which the engine is outside of.
  const bool by_uuid = environment.slurm_job || environment_variable("SLURM_JOB_ID");
  std::vector<shim::OfferedGpu> gpus;
  for (const Attachment& gpu : environment.gpus) {
    const std::string label = gpu_label(gpu.index, gpu.mig_slot);
    gpus.push_back({by_uuid ? gpu.uuid : label, {label, gpu.uuid}});
  }
  return gpus;
}

std::vector<shim::OfferedGpu> offered_by_variables() {
  std::vector<shim::OfferedGpu> gpus;
  const std::string visible = environment_variable("CUDA_VISIBLE_DEVICES").value_or("");
  for (const std::string_view name : split(visible, ',')) {
    if (name != "-1") gpus.push_back({std::string{name}, {std::string{name}}});
  }
  return gpus;
}

/// The ticket goes by name alone, since everybody can read a process's arguments.
std::vector<std::string> variables_for(const Grant& grant, const shim::ContainerCommand& command) {
  ::setenv(kTicketVariable, grant.ticket.value().c_str(), 1);
  std::vector<std::string> words{"-e", "GENV_ENVIRONMENT_ID=" + grant.environment->eid, "-e", kTicketVariable};
  for (const std::string& setting : grant.defaults) {
    if (!command.sets_variable(setting.substr(0, setting.find('=')))) words.insert(words.end(), {"-e", setting});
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
  if (!id.empty()) (void)client.ask(ContainerRequest{{.id = grant.id}, false, grant.ticket, id});
  if (!own_file && (::unlink(file.c_str()) == 0 || errno == ENOENT)) ::rmdir(folder.c_str());
  ::_exit(0);
}

}  // namespace

int start_container(const std::string& program, const shim::ContainerCommand& command, const Target& environment,
                    Keeping keeping) {
  Client client;
  const auto grant = client.ask_for<Grant>(ContainerRequest{environment, keeping == Keeping::kAsAHolder});
  if (!grant && grant.error().fault == Fault::kNotFound) {
    throw Failure{fail(Fault::kNotFound, "the environment {} has ended: book again, or use `genv-docker run --gpus 1`",
                       quote(environment.id.value_or(environment.eid.value_or(""))))};
  }
  const bool goes_without =
      client.was_cut_off() && environment.id && environment.id == environment_variable(kJobVariable);
  if (!grant && !goes_without) throw Failure{grant.error()};
  if (!grant)
    say("{}. The container gets this shell's GPUs, but will not be charged to its job", grant.error().message);

  const auto engine = program.ends_with("podman") ? shim::Engine::kPodman : shim::Engine::kDocker;
  auto confined = grant ? confined_to(command, engine, offered_by(*grant->environment), variables_for(*grant, command))
                        : confined_to(command, engine, offered_by_variables(), {});
  if (!confined) end_with_line(confined.error().fault, confined.error().message);
  if (grant && grant->wants_container_id)
    confined->options.push_back({report_container_id(client, *grant, command.value_of("--cidfile"))});
  return become_engine(program, confined->words());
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
