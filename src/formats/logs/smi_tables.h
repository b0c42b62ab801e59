#pragma once

#include "formats/logs/reader.h"

namespace gpuyard {

/// nvidia-smi's default output, appended over and over. Its widths differ between drivers and systems, and its cells
/// do not. A GPU has a line with its index and name, and under it one with its figures.
class SmiTableReader : public FormatReader {
 public:
  /// Without `has_indices`, it reads the figures that `nvidia-smi | grep MiB` leaves.
  SmiTableReader(RowSink& sink, bool has_indices);

  void take(const LogLine& line) override;

 private:
  void take_text(std::string_view text, const LogLine& line);
  void take_figures(std::string_view row, std::string_view prefix, std::size_t line);
  void take_card(std::string_view cell);

  RowSink& sink_;
  bool has_indices_;
  std::string index_;  // If the line before had one.
  std::string name_;
  std::string banner_;        // Above this table, if it could name a machine.
  bool has_figures_ = false;  // Since that banner.
};

}  // namespace gpuyard
