#include "formats/logs/remedies.h"

#include <algorithm>

#include "base/text.h"
#include "formats/logs/bare_rows.h"
#include "formats/logs/header.h"

namespace gpuyard {
namespace {

struct OtherFormat {
  std::string_view sign;  // Found in a line of it, and in no log that is read.
  std::string_view name;
};

constexpr auto kOtherFormats = std::to_array<OtherFormat>({
    {"<nvidia_smi_log", "the XML of nvidia-smi -q -x"},
    {"NVSMI LOG", "the output of nvidia-smi -q"},
    {"\"query_time\"", "the JSON of gpustat --json"},
    {"GR3D_FREQ", "the output of tegrastats"},
    {"ROCm System Management", "the output of rocm-smi"},
    {"npu-smi", "the output of npu-smi"},
    {"Sampled system activity", "the output of powermetrics"},
    {"# TYPE ", "a Prometheus exporter's page, which has one moment only"},
    {"DCGM_FI_DEV_GPU_UTIL{", "a Prometheus exporter's page, which has one moment only"},
    {"s: nvidia-smi", "a recording of watch's screen, which has only the characters that changed"},
    {"NVIDIA-SMI has failed", "nvidia-smi's message that it cannot reach the driver"},
    {"Failed to initialize NVML", "nvidia-smi's message that it cannot reach the driver"},
    {"nvidia-smi: command not found", "a shell's message that there is no nvidia-smi"},
    {"| NVIDIA-SMI", "nvidia-smi's table, but with no GPU's lines as it prints them"},
    {"version https://git-lfs", "Git LFS's pointer to a file, which `git lfs pull` fetches"},
});

std::optional<std::string_view> other_format_of(std::span<const LogLine> lines) {
  for (const OtherFormat& format : kOtherFormats) {
    if (std::ranges::any_of(lines, [&](const LogLine& line) { return line.text.find(format.sign) != line.text.npos; }))
      return format.name;
  }
  const auto first = std::ranges::find_if(lines, [](const LogLine& line) { return !trim(line.text).empty(); });
  if (first == lines.end()) return std::nullopt;
  const std::string_view start = trim(first->text);
  if (start.starts_with('{') || start.starts_with("[{") || start == "[") return "JSON";
  if (start.starts_with("<!") || start.starts_with("<?") || start.starts_with("<html")) return "HTML or XML";
  for (const LogLine& line : lines) {
    if (!is_header_of_processes(line.text)) continue;
    return line.text.starts_with('#') ? "the output of nvidia-smi pmon, whose rows are of processes and not of GPUs"
                                      : "a list of processes, as from nvidia-smi --query-compute-apps, and not of GPUs";
  }
  return std::nullopt;
}

/// A dump of Prometheus or dcgm-exporter has a row for each metric, with its name in one column and `value` in another.
std::optional<std::string> how_to_pick_one_metric(const Layout& layout, const Survey& survey) {
  const auto is_value = [](const LogColumn& column) { return lower_case(column.written) == "value"; };
  std::vector<LogColumn> columns = layout.columns;
  const auto value = std::ranges::find_if(columns, is_value);
  if (value == columns.end()) return std::nullopt;
  for (std::size_t at = 0; at < columns.size(); ++at) {
    for (const std::string& metric : survey.columns[at].distinct) {
      if (!metric.starts_with("DCGM_") || metric.find_first_of("[(") != std::string::npos ||
          !column_named(metric).is_load())
        continue;
      *value = column_named(metric);
      columns[at].role = Role::kUseless;
      return fmt::format("It has a row for each metric, so keep one: grep -w {} FILE | gpuyard report --from - {}",
                         shell_word(printable(metric)), columns_flag(columns));
    }
  }
  return std::nullopt;
}

}  // namespace

std::string how_to_log() {
  return "nvidia-smi --query-gpu=timestamp,index,utilization.gpu,memory.used,memory.total,power.draw,power.limit "
         "--format=csv -l 5 > gpu.csv";
}

std::string how_to_name_load(const Layout& layout, const Survey& survey) {
  if (auto way = how_to_pick_one_metric(layout, survey)) return std::move(*way);
  std::optional<std::size_t> best;
  const auto promise = [&](std::size_t at) {
    const std::string name = lower_case(layout.columns[at].written);
    const auto has = [&](std::string_view word) { return name.find(word) == std::string::npos ? 0 : 1; };
    return has("gpu") + has("util") + has("load") + has("%") -
           4 * (has("cpu") + has("mem") + has("ram") + has("temp") + has("fan") + has("pow") + has("pid") +
                has("energy") + has("gb") + has("mb") + has("clock") + has("step") + has("epoch"));
  };
  for (std::size_t at = 0; at < layout.columns.size(); ++at) {
    if (layout.columns[at].role != Role::kUnknown || !may_be_load(survey.columns[at]) || promise(at) < 0) continue;
    if (!best || promise(at) > promise(*best)) best = at;
  }
  if (!best)
    return "If one is, call it utilization.gpu in --columns, which names them all in order. Or else log with: " +
           how_to_log();
  return fmt::format("If {} is, give {}", quote(layout.columns[*best].written),
                     layout.flag_with_name(*best, "utilization.gpu"));
}

void refuse_unread(std::span<const LogLine> opening, const LogFacts& facts,
                   const std::optional<std::string>& complaint) {
  if (const auto format = other_format_of(opening))
    refuse("is {}, and cannot be read. Log with: {}", *format, how_to_log());
  const auto rows = bare_rows_in(opening);
  if (const auto flags = rows ? likely_flags(*rows, facts) : std::nullopt) {
    refuse("{}. Name the columns in their order, with - for one to skip. By their values they may be, but check it: {}",
           complaint ? complaint->substr(0, complaint->rfind(": "))
                     : fmt::format("line {}: has values, but no header that is known", rows->first_line),
           *flags);
  }
  if (complaint && (facts.columns || rows || complaint->find("limit") != std::string::npos)) refuse("{}", *complaint);
  const auto has_digits = [](const LogLine& line) { return std::ranges::any_of(line.text, is_digit); };
  const auto first = std::ranges::find_if(opening, [&](const LogLine& line) {
    return has_digits(line) && !time_of_cell(line.text) && !layout_of_header(line, 2);
  });
  if (first == opening.end()) refuse("there are no samples in it. Log with: {}", how_to_log());
  const auto labelled = std::ranges::count_if(opening, [&](const LogLine& line) {
    return has_digits(line) && (line.text.find(": ") != line.text.npos || line.text.find('=') != line.text.npos);
  });
  refuse("is {}, as on line {}: {}. Log with: {}",
         3 * labelled > std::ssize(opening) ? "text with a label before each figure, which cannot be read"
                                            : "in no format that is known",
         first->number, quote(first->text), how_to_log());
}

}  // namespace gpuyard
