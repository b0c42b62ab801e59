#include "formats/logs/gpustat.h"

#include <algorithm>

#include "base/text.h"

namespace gpuyard {
namespace {

/// Empty for `??`.
std::string_view leading_digits(std::string_view text) {
  text = trim(text);
  return text.substr(0, text.find_first_not_of("0123456789"));
}

std::string_view digits_after_slash(std::string_view text) {
  const std::size_t slash = text.find('/');
  return slash == std::string_view::npos ? "" : leading_digits(text.substr(slash + 1));
}

/// `host  Mon Mar  2 09:00:00 2026  550.10`. Other lines with a date are a loop's, and name no host.
std::optional<std::string_view> host_of_heading(std::string_view line) {
  const std::size_t gap = line.find("  ");
  const std::string_view host = line.substr(0, gap);
  if (gap == line.npos || host.empty() || host.find_first_of(" =*#[") != host.npos) return std::nullopt;
  const auto rest = time_of_date_line(line.substr(gap));
  return rest && rest->date ? std::optional{host} : std::nullopt;
}

}  // namespace

GpustatReader::GpustatReader(RowSink& sink) : sink_(sink) {
  sink_.begin({columns_listed(
                   "node,index,name,temperature.gpu,utilization.gpu,power.draw,power.limit,memory.used,memory.total"),
               '|'});
}

void GpustatReader::take(const LogLine& line) {
  // With -f, each process has a line, and its command may have a date in it.
  if (take_gpu(line) || line.may_lack_end || line.text.find("─ ") != std::string_view::npos) return;
  const auto host = line.may_lack_start ? std::nullopt : host_of_heading(line.text);
  if (host) host_ = *host;
  sink_.date_if_any(line.text.substr(host ? host->size() : 0), line.number);
}

bool GpustatReader::take_gpu(const LogLine& line) {
  const std::string_view text = trim(line.text);
  const std::size_t close = text.find(']');
  if (!text.starts_with('[') || close == text.npos || !to_number<std::uint16_t>(text.substr(1, close - 1)))
    return false;
  const auto parts = split(text.substr(close + 1), '|');
  const auto memory = std::ranges::find_if(parts, [](std::string_view part) {
    return part.find(" / ") != part.npos && (trim(part).ends_with(" MB") || trim(part).ends_with(" MiB"));
  });
  if (memory == parts.end() || memory == parts.begin()) return false;
  std::string_view heat;
  std::string_view load;
  std::string_view power;
  for (const std::string_view piece : split(memory[-1], ',')) {
    if (piece.find('%') != piece.npos) {
      load = piece;  // The fan, if it is shown, comes first.
    } else {
      (trim(piece).ends_with('C') ? heat : power) = piece;
    }
  }
  const std::string_view name = memory - parts.begin() > 1 ? trim(parts[0]) : "";
  const std::array<std::string_view, 9> cells{host_,
                                              text.substr(1, close - 1),
                                              name.starts_with("((") ? "" : name,
                                              leading_digits(heat),
                                              leading_digits(load),
                                              leading_digits(power),
                                              digits_after_slash(power),
                                              leading_digits(*memory),
                                              digits_after_slash(*memory)};
  sink_.add(cells, line.number);
  return true;
}

}  // namespace gpuyard
