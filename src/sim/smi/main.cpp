// A stand-in for nvidia-smi that shows the simulated GPUs.

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/file.h"
#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "sim/settings.h"
#include "sim/smi/printing.h"

namespace gpuyard::sim::smi {
namespace {

// The real tool's exit statuses.
constexpr int kBadArgument = 2;
constexpr int kNoDevices = 6;
constexpr int kNoDriver = 9;

struct Options {
  bool list = false;
  bool details = false;
  bool xml = false;
  CsvQuery csv;
  std::vector<std::string> sections;
  std::vector<std::string> ids;
  std::optional<Duration> period;
};

std::vector<std::string> items_of(std::string_view list) {
  std::vector<std::string> items;
  for (const std::string_view item : split(list, ',')) items.emplace_back(trim(item));
  return items;
}

bool set_flag(Options& options, std::string_view name) {
  if (name == "-L" || name == "--list-gpus") return options.list = true;
  if (name == "-q" || name == "--query") return options.details = true;
  if (name == "-x" || name == "--xml-format") return options.xml = true;
  return false;
}

bool set_option(Options& options, std::string_view name, std::string_view value) {
  const bool in_seconds = name == "-l" || name == "--loop";
  if (in_seconds || name == "-lms" || name == "--loop-ms") {
    const int count = in_seconds && value.empty() ? 5 : to_number<int>(value).value_or(0);
    options.period = count * (in_seconds ? Duration{1s} : Duration{1ms});
    return count > 0;
  }
  const std::vector<std::string> items = items_of(value);
  if (name == "-i" || name == "--id") {
    options.ids = items;
  } else if (name == "-d" || name == "--display") {
    options.sections = items_of(upper_case(value));
  } else if (name == "--query-gpu" || name == "--query-compute-apps") {
    options.csv.of_processes = name != "--query-gpu";
    options.csv.fields = items;
  } else if (name == "--format") {
    options.csv.with_header = std::ranges::count(items, "noheader") == 0;
    options.csv.with_units = std::ranges::count(items, "nounits") == 0;
  } else {
    return false;
  }
  return !items.empty();
}

Result<Options> read_options(std::span<char*> words) {
  Options options;
  for (std::size_t next = 0; next < words.size();) {
    const std::string_view word = words[next++];
    if (set_flag(options, word)) continue;
    const std::size_t equals = word.find('=');
    std::string_view value = equals == std::string_view::npos ? "" : word.substr(equals + 1);
    if (equals == std::string_view::npos && next < words.size() && words[next][0] != '-') value = words[next++];
    if (!set_option(options, word.substr(0, equals), value)) {
      return fail(
          Fault::kInvalid,
          "The simulated nvidia-smi cannot do {}. It takes -L, -q, -x, -d SECTIONS, -i IDS, -l SECONDS, -lms MS, "
          "--query-gpu=FIELDS, --query-compute-apps=FIELDS and --format=csv.",
          quote(word));
    }
  }
  return options;
}

/// The real tool complains on stdout too.
int complain(int status, const std::string& message) {
  write_all(STDOUT_FILENO, message + "\n");
  return status;
}

Result<std::string> frame_text(const Readings& readings, const Options& options) {
  if (options.list) return list_text(readings);
  if (options.details) return details_text(readings, options.sections, options.xml);
  if (!options.csv.fields.empty()) return csv_text(readings, options.csv);
  return table_text(readings);
}

int run(std::span<char*> words) {
  auto options = read_options(words);
  if (!options) return complain(kBadArgument, options.error().message);
  if (!simulation_folder())
    return complain(kNoDriver, "This nvidia-smi shows simulated GPUs only: set GPUYARD_SIMULATION to their folder.");
  if (const nvml::Status status = start_driver(); status != nvml::Status::kSuccess)
    return complain(kNoDriver, fmt::format("Failed to initialize NVML: simulated status {}", raw(status)));
  if (options->period) std::signal(SIGINT, [](int) { ::_exit(0); });
  while (true) {
    const Readings readings = read_machine(options->ids);
    if (readings.gpus.empty()) return complain(kNoDevices, "No devices were found");
    const auto text = frame_text(readings, *options);
    if (!text) return complain(kBadArgument, text.error().message);
    if (!write_all(STDOUT_FILENO, *text)) return 1;
    if (!options->period) return 0;
    options->csv.with_header = false;
    std::this_thread::sleep_for(*options->period);
  }
}

}  // namespace
}  // namespace gpuyard::sim::smi

int main(int argc, char** argv) { return gpuyard::sim::smi::run({argv + std::min(argc, 1), argv + argc}); }
