#include <ftw.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "api/client.h"
#include "base/child.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/output.h"
#include "cli/reports/report_text.h"

namespace gpuyard {
namespace {

constexpr std::string_view kDemoConfig = "[enforce]\nenv_memory = \"stop\"\ngrace = \"2s\"\n";

struct Scene {
  std::string_view name;
  int gpus;
  std::string_view workload;
};

// In two acts, so that two cores are enough for each job to get the CPU time that its diagnosis rests on.
constexpr auto kFirstAct = std::to_array<Scene>({
    {"slow-data-loader", 1,
     "--seconds 10 --cpu 2 --workers 2 --memory 200MiB --gpu-load 31 --gpu-memory 9GiB --pcie-to-gpu 210MB "
     "--pcie-from-gpu 10MB --jitter 6"},
    {"waits-for-its-files", 1,
     "--seconds 10 --cpu 0.05 --memory 100MiB --gpu-load 14 --gpu-memory 8GiB --pcie-to-gpu 60MB --jitter 60"},
    {"copies-too-much", 1,
     "--seconds 10 --cpu 0.05 --memory 100MiB --gpu-load 38 --gpu-memory 7GiB --pcie-to-gpu 11GB --pcie-from-gpu 900MB "
     "--jitter 12"},
    {"uses-one-of-two", 2,
     "--seconds 10 --cpu 0.05 --memory 100MiB --gpu-load 93,0 --gpu-memory 500MiB --pcie-to-gpu 300MB --jitter 4"},
});
constexpr auto kSecondAct = std::to_array<Scene>({
    {"no-loader-workers", 1,
     "--seconds 10 --cpu 1 --memory 200MiB --gpu-load 22 --gpu-memory 9GiB --pcie-to-gpu 120MB --jitter 6"},
    {"tiny-model", 1,
     "--seconds 10 --cpu 0.72 --memory 100MiB --gpu-load 17 --gpu-memory 900MiB --pcie-to-gpu 15MB --jitter 10"},
    {"has-a-straggler", 3,
     "--seconds 10 --cpu 0.05 --memory 100MiB --gpu-load 96,96,44 --gpu-memory 12GiB --pcie-to-gpu 400MB --jitter 4"},
    {"well-fed-training", 2,
     "--seconds 16 --cpu 0.1 --workers 4 --memory 400MiB --gpu-load 95,92 --gpu-memory 13GiB --pcie-to-gpu 900MB "
     "--pcie-from-gpu 20MB --start-up 2 --pause-every 6 --pause 1 --jitter 4"},
    {"slow-to-start", 1,
     "--seconds 12 --cpu 0.1 --memory 100MiB --gpu-load 94 --gpu-memory 10GiB --pcie-to-gpu 500MB --start-up 8 "
     "--jitter 4"},
});
constexpr Scene kLiveScene{"still-running", 1,
                           "--cpu 0.1 --memory 100MiB --gpu-load 88 --gpu-memory 11GiB --pcie-to-gpu 600MB "
                           "--pcie-from-gpu 15MB --start-up 4 --pause-every 25 --pause 3 --jitter 8"};

/// A daemon and its jobs in a folder of their own, all of which go when it does.
class Stage {
 public:
  Stage() {
    if (::mkdtemp(folder_.data()) == nullptr) throw Failure{fail_errno("cannot create a folder for the demo")};
    // Root's demo has several users.
    if (own_uid() == kRoot) ::chmod(folder_.c_str(), 0755);
    ::sigemptyset(&awaited_);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) ::sigaddset(&awaited_, signal);
    ::sigprocmask(SIG_BLOCK, &awaited_, nullptr);
  }
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  ~Stage() {
    clear();
    ::nftw(
        folder_.c_str(), [](const char* path, const struct stat*, int, FTW*) { return ::remove(path); }, 8,
        FTW_DEPTH | FTW_PHYS);
  }

  /// Jobs first, so that they can still report. The history stays.
  void clear() {
    std::ranges::reverse(children_);
    for (const Pid child : std::exchange(children_, {})) {
      ::kill(raw(child), SIGTERM);
      ::waitpid(raw(child), nullptr, 0);
    }
  }

  /// Gives the address of the pages.
  std::string start_daemon(const std::string& gpus, const std::string& listen) {
    const std::string config = folder_ + "/gpuyard.toml";
    replace_file(config, kDemoConfig).or_throw();
    start({"daemon", "--simulate", gpus, "--config", config, "--state-dir", folder_, "--listen", listen, "--interval",
           "250ms"});
    while (true) {
      if (auto pong = Client{{.socket = socket()}}.ask_for<Pong>(PingRequest{})) return pong->url;
      pause(20ms);
      if (children_.empty()) {
        print_json_failure({Fault::kUnavailable, "the demo's daemon did not start, and has said why on stderr"});
        throw Exit{1};
      }
    }
  }

  void start_job(const Scene& scene) {
    std::vector<std::string> words{"run", "--gpus", std::to_string(scene.gpus), "--name", std::string{scene.name},
                                   "--"};
    print_wrapped(fmt::format("$ gpuyard {} gpuyard-workload ...\n", join(words, " ")));
    words.push_back(program_folder() + "/gpuyard-workload");
    for (const std::string_view word : split(scene.workload, ' ')) words.emplace_back(word);
    start(std::move(words));
  }

  /// A real program, whose finding names a line of its code.
  void play_python_job() {
    if (!find_program("python3"))
      return print_wrapped("\nWith python3 installed, this would also show a finding that names a line of code.\n");
    const std::string prefix = parent_folder(program_folder());
    print_wrapped("\nFor a Python program, the finding names the line:\n$ gpuyard run -- python3 demo-training.py\n");
    start({"run", "--", "python3", prefix + "/libexec/gpuyard/demo-training.py",
           prefix + "/lib/gpuyard/libgpuyard-stream.so", "6"});
    while (has_jobs()) pause(1s);
  }

  void play(std::span<const Scene> scenes) {
    print_wrapped("\n");
    for (const Scene& scene : scenes) {
      start_job(scene);
      pause(300ms);
    }
    print_wrapped("\nEach job ends with its report, and what to change:\n");
    while (has_jobs()) pause(1s);
  }

  void tell_story() {
    const std::string prefix = parent_folder(program_folder());
    children_.push_back(
        start_child({.program = prefix + "/libexec/gpuyard/demo-story",
                     .arguments = {"demo-story", folder_},
                     .variables = {"GPUYARD_SOCKET=" + socket(), "GPUYARD_SIMULATION=" + folder_ + "/simulation",
                                   fmt::format("PATH={0}/bin:{0}/lib/gpuyard:/usr/bin:/bin", prefix), "SLURM_JOB_ID",
                                   kJobVariable, "GENV_ENVIRONMENT_ID", "CUDA_VISIBLE_DEVICES"},
                     .passed = {STDOUT_FILENO}})
            .or_throw());
    while (has_jobs()) pause(1s);
  }

  /// Throws Exit on Ctrl-C.
  void pause(Duration length) {
    const timespec wait{.tv_sec = length / 1s, .tv_nsec = length % 1s / 1ns};
    const int signal = ::sigtimedwait(&awaited_, nullptr, &wait);
    if (signal > 0 && signal != SIGCHLD) throw Exit{0};
    std::erase_if(children_, reap_if_ended);
  }

  [[nodiscard]] bool has_jobs() const { return children_.size() > 1; }
  [[nodiscard]] std::string socket() const { return folder_ + "/socket"; }

 private:
  void start(std::vector<std::string> words) {
    const std::string program = program_folder() + "/gpuyard";
    words.insert(words.begin(), "gpuyard");
    children_.push_back(start_child({.program = program,
                                     .arguments = std::move(words),
                                     .variables = {"GPUYARD_SOCKET=" + socket(), "SLURM_JOB_ID"}})
                            .or_throw());
  }

  std::string folder_ = "/tmp/gpuyard-demo-XXXXXX";
  sigset_t awaited_{};
  std::vector<Pid> children_;
};

}  // namespace

int demo_command(Arguments& arguments) {
  std::optional<std::string> listen;
  bool then_exit = false;
  arguments.option("--listen", "HOST:PORT", listen, "Where to serve the pages; a free port on loopback by default");
  arguments.flag("--exit", then_exit, "End after the reports, rather than keep the pages up");
  arguments.parse();

  Stage stage;
  stage.start_daemon("2x16GiB", listen.value_or("127.0.0.1:0"));
  stage.tell_story();
  stage.clear();

  print_wrapped(
      "\nNow the machine has 8 simulated GPUs, and watches jobs. The jobs on it are real processes, and take half a "
      "minute.\n");
  const std::string url = stage.start_daemon("8x16GiB", listen.value_or("127.0.0.1:0"));
  stage.play(kFirstAct);
  stage.play(kSecondAct);
  stage.play_python_job();
  if (then_exit) return 0;

  print_wrapped("\nThis one goes on, to show a page that updates by itself:\n");
  stage.start_job(kLiveScene);
  print_wrapped(fmt::format("\nThe pages are at {}\n", url));
  if (const auto tunnel = own_tunnel_command(url))
    print_wrapped(fmt::format("To open them, first run this on your own computer:\n  $ {}\n", *tunnel));
  print_wrapped(
      fmt::format("In another terminal, try:\n  $ GPUYARD_SOCKET={} {}/gpuyard jobs\nCtrl-C ends the demo and removes "
                  "its history.\n",
                  stage.socket(), shell_word(program_folder())));
  while (true) stage.pause(1h);
}

}  // namespace gpuyard
