#include "formats/logs/remedies.h"

#include <algorithm>

#include "base/text.h"
#include "formats/logs/header.h"
#include "formats/logs/times.h"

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

bool is_index_column(const ColumnSurvey& seen) {
  const bool takes_turns = seen.usual_rise() == 1 && seen.falls > 0 &&
                           seen.rises.size() + seen.falls + 1 >= std::min(seen.values, ColumnSurvey::kMostKept);
  return seen.unit.empty() && seen.is_numbers() && seen.least == 0 && !seen.has_fractions && seen.most < 16 &&
         takes_turns;
}

bool may_be_load(const ColumnSurvey& seen) {
  return seen.is_numbers() && !seen.is_times() && seen.least >= 0 && seen.most <= 100 &&
         (seen.unit.empty() || seen.unit == "%") && !is_index_column(seen);
}

/// Rows of values with no header that is known.
struct BareRows {
  std::vector<ColumnSurvey> columns;
  std::size_t first_line = 0;
  bool has_date_lines = false;
};

/// The lines that have the commonest number of cells, mostly values, by the separator that gives the most cells.
std::optional<BareRows> bare_rows_in(std::span<const LogLine> lines) {
  constexpr std::size_t kLinesTried = 2000;
  lines = lines.first(std::min(lines.size(), kLinesTried));
  std::vector<std::string_view> cells;
  const auto split_values = [&](const LogLine& line, char separator) {
    split_cells(line.text, separator, cells);
    const auto is_labelled = [](std::string_view cell) {
      return cell.ends_with(':') || cell.find(": ") != cell.npos || cell.find('=') != cell.npos;
    };
    const auto time = time_of_date_line(line.text);
    return 2 * std::ranges::count_if(cells, starts_with_digit) >= std::ssize(cells) && !cells.empty() &&
           cells.size() <= kMostLogColumns && std::ranges::none_of(cells, is_labelled) &&
           !(time && time->other_numbers == 0 && line.text.find(',') == line.text.npos);
  };
  for (const char separator : {';', '\t', '|', ',', ' ', '\n'}) {
    std::map<std::size_t, std::size_t> lines_by_cells;
    for (const LogLine& line : lines) {
      if (split_values(line, separator)) ++lines_by_cells[cells.size()];
    }
    const auto usual = std::ranges::max_element(lines_by_cells, {}, [](const auto& entry) { return entry.second; });
    if (usual == lines_by_cells.end() || 4 * usual->second < lines.size()) continue;
    if (usual->first == 1 && separator != '\n') continue;
    BareRows rows{.columns = std::vector<ColumnSurvey>(usual->first)};
    for (const LogLine& line : lines) {
      if (split_values(line, separator) && cells.size() == usual->first) {
        if (rows.first_line == 0) rows.first_line = line.number;
        for (std::size_t at = 0; at < cells.size(); ++at) rows.columns[at].see(cells[at], separator);
      } else if (const auto time = time_of_date_line(line.text)) {
        rows.has_date_lines |= time->of_day.has_value();
      }
    }
    // `35 %` is one value.
    if (separator != ' ' || std::ranges::all_of(rows.columns, [](const ColumnSurvey& seen) {
          return seen.first != "%" && seen.first != "MiB" && seen.first != "W";
        }))
      return rows;
  }
  return std::nullopt;
}

/// A column of zeros is one GPU's index, unless nothing else could be the load.
bool is_only_index(std::span<const ColumnSurvey> columns, std::size_t at) {
  const auto is_small_number = [](const ColumnSurvey& seen) { return seen.is_numbers() && seen.least < 9e8; };
  const auto rest = columns.subspan(at + 1);
  if (!is_small_number(columns[at]) || columns[at].most != 0 || !columns[at].unit.empty()) return false;
  return std::ranges::none_of(columns.first(at), is_small_number) && std::ranges::any_of(rest, may_be_load);
}

bool is_card_size(const ColumnSurvey& seen) {
  return seen.is_numbers() && seen.distinct.size() == 1 && seen.most > 2000 && seen.most < 4e5 && !seen.has_fractions &&
         (seen.unit.empty() || seen.unit == "MiB");
}

/// What a column looks like.
std::string_view likely_name(std::span<const ColumnSurvey> columns, std::size_t at) {
  const ColumnSurvey& seen = columns[at];
  const auto time = time_of_cell(seen.first);
  if (time && !time->of_day) return "date";
  if (seen.is_times() || (seen.is_rising() && seen.is_numbers() && seen.least > 9e8 && seen.falls == 0))
    return "timestamp";
  if (seen.first.starts_with("GPU-")) return "uuid";
  if (is_index_column(seen) || is_only_index(columns, at)) return "index";
  const bool is_before_size = at + 1 < columns.size() && is_card_size(columns[at + 1]) && seen.is_numbers() &&
                              seen.most <= columns[at + 1].most && seen.unit == columns[at + 1].unit;
  if (is_before_size && (seen.most > 100 || !seen.unit.empty())) return "memory.used";
  const bool has_percent_signs = std::ranges::count(columns, "%", &ColumnSurvey::unit) > 0;
  if (may_be_load(seen) && seen.unit.empty() != has_percent_signs) return "utilization.gpu";
  if (is_card_size(seen)) return "memory.total";
  if (seen.unit == "MiB") return "memory.used";
  return seen.unit == "W" && seen.distinct.size() > 1 ? "power.draw" : "-";
}

std::optional<std::string> likely_flags(const BareRows& rows, const LogFacts& facts) {
  std::vector<std::string> names;
  for (std::size_t at = 0; at < rows.columns.size(); ++at) {
    const std::string_view name = likely_name(rows.columns, at);
    names.emplace_back(std::ranges::count(names, name) > 0 ? "-" : name);
  }
  const Layout layout{columns_listed(join(names, ",")), ','};
  if (layout.channels.empty()) return std::nullopt;
  const bool has_times = layout.has(Role::kTime) || rows.has_date_lines || facts.interval;
  return columns_flag(layout.columns) + (has_times ? "" : " --interval 1s");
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
           4 * (has("cpu") + has("mem") + has("ram") + has("temp") + has("fan") + has("pow") + has("pid"));
  };
  for (std::size_t at = 0; at < layout.columns.size(); ++at) {
    if (layout.columns[at].role != Role::kUnknown || !may_be_load(survey.columns[at]) || promise(at) < 0) continue;
    if (!best || promise(at) > promise(*best)) best = at;
  }
  if (!best)
    return "If one is, call it utilization.gpu in --columns, which names them all in order. Or else log with: " +
           how_to_log();
  std::vector<LogColumn> columns = layout.columns;
  columns[*best] = column_named("utilization.gpu");
  return fmt::format("If {} is, give {}", quote(layout.columns[*best].written), columns_flag(columns));
}

void refuse_unread(std::span<const LogLine> opening, const LogFacts& facts,
                   const std::optional<std::string>& complaint) {
  if (const auto format = other_format_of(opening))
    refuse("is {}, and cannot be read. Log with: {}", *format, how_to_log());
  const auto rows = bare_rows_in(opening);
  if (const auto flags = rows ? likely_flags(*rows, facts) : std::nullopt) {
    refuse("{}. Name the columns in their order, with - for one to skip. If they are what they look like: {}",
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
