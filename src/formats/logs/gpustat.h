#pragma once

#include "formats/logs/reader.h"

namespace gpuyard {

/// gpustat's output: a line with the host and the date, and then one like this for each GPU.
///   [0] Example GPU | 45°C,  30 %,  40 % (E: 0 %  D: 0 %),  90 / 165 W |  4000 / 24576 MB | user(3900M)
class GpustatReader : public FormatReader {
 public:
  explicit GpustatReader(RowSink& sink);

  void take(const LogLine& line) override;

 private:
  bool take_gpu(const LogLine& line);

  RowSink& sink_;
  std::string host_;
};

}  // namespace gpuyard
