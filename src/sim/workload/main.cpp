#include <unistd.h>

#include <CLI/CLI.hpp>

#include "base/file.h"
#include "base/text.h"
#include "sim/workload/work.h"

namespace gpuyard::sim {
namespace {

constexpr double kLongestSeconds = 1e9;
constexpr Bytes kMpsServerMemory = 30_MiB;

void add_size(CLI::App& group, const std::string& flag, Bytes& size, const std::string& help) {
  const auto store = [&size, flag](const std::string& text) {
    const auto parsed = text == "0" ? Bytes{} : parse_size(text);
    if (!parsed) throw CLI::ValidationError{flag, parsed.error().message};
    size = *parsed;
  };
  group.add_option_function<std::string>(flag, store, help)->type_name("SIZE");
}

/// CLI::Range would let NaN through.
CLI::Validator between(double least, double most) {
  const auto check = [least, most](const std::string& text) {
    const auto number = to_number<double>(text);
    return number && *number >= least && *number <= most ? ""
                                                         : fmt::format("write a number from {} to {}", least, most);
  };
  return {check, ""};
}

void add_host_flags(CLI::App& app, Plan& plan) {
  app.add_option("--seconds", plan.seconds, "How long to run; by default, until it is stopped")
      ->check(between(0, kLongestSeconds));
  app.add_option("--exit", plan.exit_code, "The exit status")->check(between(0, 255));
  app.add_option("--cpu", plan.cores, "Cores to keep busy, in all")->check(between(0, 1024));
  app.add_option("--workers", plan.workers, "Child processes that share the CPU work")->check(between(0, 1024));
  add_size(app, "--memory", plan.memory, "RAM to fill; workers share it");
}

void add_gpu_flags(CLI::App& group, Plan& plan) {
  group.add_option("--gpu-load", plan.gpu_loads, "Percent; 90,40 gives each GPU its own")
      ->delimiter(',')
      ->check(between(0, 100));
  add_size(group, "--gpu-memory", plan.gpu_memory, "GPU memory; 256MiB by default");
  add_size(group, "--pcie-to-gpu", plan.pcie_to_gpu, "Copied to the GPU each second");
  add_size(group, "--pcie-from-gpu", plan.pcie_from_gpu, "Copied from the GPU each second");
  add_size(group, "--nvlink", plan.nvlink, "Sent, and received, over NVLink each second");
  group.add_flag_callback("--display", [&plan] { plan.lists = kGraphicsList; }, "Only draw, as a display server does");
  group.add_flag_callback("--graphics", [&plan] { plan.lists |= kGraphicsList; }, "Draw as well as compute");
  group.add_flag_callback("--mps", [&plan] { plan.lists |= kMpsList; }, "Compute as a client of MPS");
  group.add_flag_callback("--mps-server", [&plan] { plan.lists |= kServesMps; }, "Be the MPS server, by name too");
}

void add_shape_flags(CLI::App& group, Plan& plan) {
  group.add_option("--start-up", plan.start_up, "Seconds at the start with idle GPUs whose memory fills")
      ->check(between(0, kLongestSeconds));
  group.add_option("--pause-every", plan.pause_every, "Seconds of work between checkpoints")
      ->check(between(0, kLongestSeconds));
  group.add_option("--pause", plan.pause, "Seconds that a checkpoint takes; 1 by default")
      ->check(between(0.01, kLongestSeconds));
  group.add_option("--jitter", plan.jitter_percent, "Percent by which loads and traffic vary")->check(between(0, 100));
  group.add_option("--seed", plan.seed, "The same seed gives the same jitter");
}

int complain(std::string_view message, int status) {
  write_all(STDERR_FILENO, fmt::format("gpuyard-workload: {}\n", printable(message)));
  return status;
}

int run(int argc, char** argv) {
  Plan plan;
  CLI::App app{"Really uses CPU and RAM, and declares GPU use to gpuyard's simulated driver.", "gpuyard-workload"};
  add_host_flags(app, plan);
  CLI::App& gpu_flags = *app.add_option_group("GPUs", "On each GPU in CUDA_VISIBLE_DEVICES");
  add_gpu_flags(gpu_flags, plan);
  add_shape_flags(*app.add_option_group("Shape", "Without these, the work is steady"), plan);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : complain(error.what(), 2);
  }
  if (gpu_flags.count("--mps-server") > 0 && gpu_flags.count("--gpu-memory") == 0) plan.gpu_memory = kMpsServerMemory;
  plan.uses_gpus = gpu_flags.count_all() > 0;
  const auto done = work(plan);
  return done ? plan.exit_code : complain(done.error().message, 1);
}

}  // namespace
}  // namespace gpuyard::sim

int main(int argc, char** argv) { return gpuyard::sim::run(argc, argv); }
