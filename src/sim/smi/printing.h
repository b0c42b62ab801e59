#pragma once

#include "base/result.h"
#include "sim/smi/readings.h"

// The layouts are those of driver R580, with fewer fields.

namespace gpuyard::sim::smi {

std::string table_text(const Readings& readings);
std::string list_text(const Readings& readings);

/// `-q`. `sections` are those of `-d`, in upper case; none means all.
std::string details_text(const Readings& readings, const std::vector<std::string>& sections, bool as_xml);

struct CsvQuery {
  bool of_processes = false;
  std::vector<std::string> fields;
  bool with_header = true;
  bool with_units = true;
};

Result<std::string> csv_text(const Readings& readings, const CsvQuery& query);

/// The local time, by a pattern of strftime's.
std::string clock_text(const char* pattern = "%a %b %e %H:%M:%S %Y");

inline std::string reading_text(Reading value, std::string_view unit = "") {
  return value ? fmt::format("{}{}", *value, unit) : "N/A";
}

inline std::string watts_text(Reading milliwatts, std::string_view unit = "") {
  return milliwatts ? fmt::format("{:.2f}{}", static_cast<double>(*milliwatts) / 1000, unit) : "N/A";
}

}  // namespace gpuyard::sim::smi
