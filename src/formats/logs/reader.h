#pragma once

#include "formats/logs/columns.h"
#include "formats/logs/dates.h"
#include "formats/logs/lines.h"

namespace gpuyard {

/// Takes what a reader finds in a log.
class RowSink {
 public:
  virtual ~RowSink() = default;

  /// The columns of the rows that follow.
  virtual void begin(const Layout& layout) = 0;
  /// The logger began again, with its first GPU.
  virtual void restart() = 0;
  /// The time of the rows that follow, unless they have their own.
  virtual void date(const ShownTime& time, std::size_t line) = 0;
  virtual void add(std::span<const std::string_view> cells, std::size_t line) = 0;

  /// Calls `date` if the text is a line that a loop wrote to say when it ran.
  void date_if_any(std::string_view text, std::size_t line) {
    if (const auto time = time_of_date_line(text)) date(*time, line);
  }
};

/// Knows one format, and gives its rows to a sink. What is not of its format it passes over.
class FormatReader {
 public:
  virtual ~FormatReader() = default;

  virtual void take(const LogLine& line) = 0;
  /// At the end of the input. Gives remarks about the file.
  virtual std::vector<std::string> finish() { return {}; }
};

}  // namespace gpuyard
