#include "model/torch_options.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace gpuyard {
namespace {

/// Without spaces, which PyTorch passes over. A list in brackets falls into pieces, and is whole again once they are
/// joined.
std::vector<std::string> torch_option_pieces(std::string_view options) {
  std::string text{options};
  std::erase_if(text, [](unsigned char letter) { return std::isspace(letter) != 0; });
  const auto pieces = split(text, ',');
  return {pieces.begin(), pieces.end()};
}

std::optional<double> torch_limit_in(std::string_view piece) {
  return piece.starts_with(kTorchLimitKey) ? to_number<double>(piece.substr(kTorchLimitKey.size())) : std::nullopt;
}

}  // namespace

std::string with_torch_limit(std::string_view options, std::string_view limit) {
  std::vector<std::string> pieces = torch_option_pieces(options);
  std::erase_if(pieces, [&](const std::string& piece) { return torch_limit_in(piece) > torch_limit_in(limit); });
  if (std::ranges::none_of(pieces, [](const std::string& piece) { return torch_limit_in(piece).has_value(); }))
    pieces.emplace_back(limit);
  return join(pieces, ",");
}

std::string without_torch_options(std::string_view options, std::string_view unwanted) {
  std::vector<std::string> pieces = torch_option_pieces(options);
  for (const std::string& piece : torch_option_pieces(unwanted)) std::erase(pieces, piece);
  return join(pieces, ",");
}

}  // namespace gpuyard
