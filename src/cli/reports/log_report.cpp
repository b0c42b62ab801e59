#include "cli/reports/log_report.h"

#include <fcntl.h>
#include <unistd.h>

#include "api/locations.h"
#include "api/series_json.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "formats/config.h"
#include "formats/logs/log.h"
#include "formats/page.h"
#include "insight/diagnosis.h"
#include "insight/summary.h"

namespace gpuyard {
namespace {

struct LogOption {
  const char* name;
  const char* value_name;
  std::optional<std::string> LogOptions::* value;
  const char* help;
};

constexpr auto kLogOptions = std::to_array<LogOption>({
    {"--from", "FILE", &LogOptions::from, "Diagnose a log: nvidia-smi's, gpustat's, dcgmi's or a CSV; - is stdin"},
    {"--columns", "A,B,C", &LogOptions::columns,
     "The log's columns in order, such as timestamp,utilization.gpu; - skips one"},
    {"--interval", "TIME", &LogOptions::interval, "How far apart its samples are, such as 5s"},
    {"--gpus", "N", &LogOptions::gpus, "How many GPUs take turns in its rows, if no column names them"},
    {"--dates", "ORDER", &LogOptions::dates, "How to read 03/02/26: month-first, day-first or year-first"},
    {"--cores", "N", &LogOptions::cores, "The cores that the job had on each node"},
    {"--memory", "SIZE", &LogOptions::memory, "The RAM that the job had on each node"},
    {"--gpu-memory", "SIZE", &LogOptions::gpu_memory, "Each GPU's memory, such as 80GiB"},
    {"--power-limit", "WATTS", &LogOptions::power_limit, "Each GPU's power limit"},
    {"--config", "FILE", &LogOptions::config, "Take the thresholds from this file, not the site's or your own"},
});

double positive_number(std::string_view text, std::string_view option, std::string_view example) {
  const auto number = to_number<double>(trim(text));
  if (number && *number > 0 && *number <= 1e5) return *number;
  throw Failure{
      fail(Fault::kInvalid, "cannot read {} {}: write a number above 0, such as {}", option, quote(text), example)};
}

LogFacts facts_from(const LogOptions& options) {
  LogFacts facts{.columns = options.columns};
  if (const auto& interval = options.interval) {
    // nvidia-smi's -l and -d take bare seconds.
    facts.interval = parse_duration(to_number<double>(*interval) ? *interval + "s" : *interval).or_throw();
    if (facts.interval > 24h) throw Failure{fail(Fault::kInvalid, "--interval is at most a day")};
  }
  if (options.gpus) {
    facts.gpus = parse_count(*options.gpus, "--gpus").or_throw();
    if (facts.gpus == 0U || facts.gpus > kMostLogGpusOnANode)
      throw Failure{fail(Fault::kInvalid, "--gpus is from 1 to {}", kMostLogGpusOnANode)};
  }
  if (options.dates) {
    const auto* order = std::ranges::find(kDateOrderNames, lower_case(*options.dates));
    if (order == kDateOrderNames.end())
      throw Failure{fail(Fault::kInvalid, "--dates is month-first, day-first or year-first")};
    facts.date_order = static_cast<DateOrder>(order - kDateOrderNames.begin());
  }
  if (options.cores) facts.cores = positive_number(*options.cores, "--cores", "8");
  if (options.memory) facts.memory = parse_size(*options.memory).or_throw();
  if (options.gpu_memory) facts.gpu_memory = parse_size(*options.gpu_memory).or_throw();
  if (facts.memory.value_or(1_MiB) < 1_MiB || facts.gpu_memory.value_or(1_MiB) < 1_MiB)
    throw Failure{fail(Fault::kInvalid, "a size of memory needs its unit, such as 80GiB or 24576MiB")};
  if (const auto& limit = options.power_limit)
    facts.power_limit_watts =
        positive_number(limit->substr(0, limit->find_last_not_of("Ww") + 1), "--power-limit", "300");
  return facts;
}

Thresholds thresholds_for(const LogOptions& options) {
  std::string usual = system_locations().config;
  if (::access(usual.c_str(), R_OK) != 0) usual = personal_locations().config;
  if (!options.config && ::access(usual.c_str(), R_OK) != 0) return {};
  return load_config({.config = options.config}, usual).or_throw().thresholds;
}

std::string page_of(JobReport job, std::span<JobPart> parts, const Thresholds& thresholds) {
  // The page finds a GPU's series by its node and UUID, which most logs lack.
  auto listed = job.gpus.begin();
  for (JobPart& part : parts) {
    if (part.job.node.empty()) part.job.node = job.id;
    for (JobGpu& gpu : part.job.gpus) {
      if (gpu.uuid.empty()) gpu.uuid = fmt::format("GPU {} of {}", gpu.index, part.job.node);
      listed->node = part.job.node;
      (listed++)->uuid = gpu.uuid;
    }
  }
  return saved_page(to_json(std::move(job)), series_json(parts, phases_of(parts, thresholds)));
}

}  // namespace

void LogOptions::declare(Arguments& arguments) {
  for (const LogOption& option : kLogOptions)
    arguments.option(option.name, option.value_name, this->*option.value, option.help);
}

void LogOptions::check() const {
  for (const LogOption& option : kLogOptions) {
    if (this->*option.value && !from)
      throw Failure{fail(Fault::kInvalid, "{} describes a log: give --from FILE too", option.name)};
  }
}

LogReport report_of_log(const LogOptions& options, bool with_page) {
  const LogFacts facts = facts_from(options);
  const Thresholds thresholds = thresholds_for(options);
  const bool is_piped = options.from == "-";
  const std::string path = is_piped ? "stdin" : options.from.value_or("");
  const UniqueFd file = is_piped ? UniqueFd{} : open_file(path, O_RDONLY);
  if (!is_piped && !file) throw Failure{fail(Fault::kInvalid, "cannot read {}: {}", printable(path), errno_text())};
  auto log = read_log(is_piped ? STDIN_FILENO : file.get(), facts);
  if (!log) throw Failure{fail(log.error().fault, "{}: {}", printable(path), log.error().message)};
  for (const std::string& remark : log->remarks) say("{}: {}", printable(path), remark);

  LogReport report{summarize(log->parts)};
  report.job.id = valid_utf8(path.substr(path.rfind('/') + 1));
  report.job.findings = diagnose(log->parts, thresholds);
  if (with_page) report.page = page_of(report.job, log->parts, thresholds);
  return report;
}

}  // namespace gpuyard
