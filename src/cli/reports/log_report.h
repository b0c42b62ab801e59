#pragma once

#include "cli/arguments.h"
#include "model/report.h"

namespace gpuyard {

/// `report --from` and the options that go with it, as typed.
struct LogOptions {
  std::optional<std::string> from;
  std::optional<std::string> columns;
  std::optional<std::string> interval;
  std::optional<std::string> gpus;
  std::optional<std::string> dates;
  std::optional<std::string> cores;
  std::optional<std::string> memory;
  std::optional<std::string> gpu_memory;
  std::optional<std::string> power_limit;
  std::optional<std::string> config;

  void declare(Arguments& arguments);
  /// Throws if one of the others was given without --from.
  void check() const;
};

struct LogReport {
  JobReport job;
  std::string page;  // If it was asked for.
};

/// Needs no daemon.
LogReport report_of_log(const LogOptions& options, bool with_page);

}  // namespace gpuyard
