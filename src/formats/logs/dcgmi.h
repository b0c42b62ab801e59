#pragma once

#include "formats/logs/reader.h"

namespace gpuyard {

/// `dcgmi dmon`: a header of short names after `#Entity`, and rows that start with a kind and a number, as `GPU 0`.
class DcgmiReader : public FormatReader {
 public:
  /// Reads the rows of one `kind`: GPU, or GPU-I for MIG instances.
  DcgmiReader(RowSink& sink, std::string_view kind) : sink_(sink), kind_(kind) {}

  void take(const LogLine& line) override;
  std::vector<std::string> finish() override;

 private:
  void take_header(std::span<std::string_view> names, std::size_t line);
  void take_row(std::size_t first, const LogLine& line);

  RowSink& sink_;
  std::string_view kind_;
  std::vector<std::string_view> words_;
  std::vector<std::string> names_;
  std::optional<std::size_t> name_place_;
  std::size_t row_size_ = 0;
  std::size_t left_out_ = 0;
  std::size_t first_left_out_ = 0;
};

}  // namespace gpuyard
