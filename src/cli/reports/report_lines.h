#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/report.h"

// The labelled lines, with their bars, that a report is made of.

namespace gpuyard {

constexpr std::string_view kNotMeasured = "not measured";

struct ReportLine {
  std::string label;
  std::string value;
  std::optional<double> share;
  std::string remark;
};

std::string lines_text(const std::vector<ReportLine>& lines, std::size_t width);
void add_owner_lines(const JobReport& job, std::vector<ReportLine>& lines);
ReportLine peak_line(std::string label, std::optional<Bytes> peak, std::optional<Bytes> limit);

}  // namespace gpuyard
