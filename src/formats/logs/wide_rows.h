#pragma once

#include "formats/logs/columns.h"

namespace gpuyard {

/// Turns a row in which each GPU has columns of its own, `gpu0_util, gpu1_util`, into a row for each GPU.
class WideRows {
 public:
  /// Nothing for a layout of any other kind.
  static std::optional<WideRows> of(const Layout& wide);

  [[nodiscard]] const Layout& layout() const { return narrow_; }
  [[nodiscard]] std::size_t gpus() const { return indices_.size(); }
  /// Valid until the next call.
  std::span<const std::string_view> row_of(std::size_t gpu, std::span<const std::string_view> cells);

 private:
  explicit WideRows(Layout narrow) : narrow_(std::move(narrow)) {}

  Layout narrow_;  // The GPU's index is its last column.
  std::vector<std::string> indices_;
  std::vector<std::vector<std::optional<std::size_t>>> places_;  // For each GPU and narrow column, in the wide row.
  std::vector<std::string_view> row_;
};

}  // namespace gpuyard
