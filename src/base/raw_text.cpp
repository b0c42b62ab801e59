#include "base/raw_text.h"

#include <boost/algorithm/hex.hpp>

namespace gpuyard {

void describe(Json& json, RawText& text) {
  std::string digits = boost::algorithm::hex(text.bytes);
  json("hex", digits);
  text.bytes = boost::algorithm::unhex(digits);
}

}  // namespace gpuyard
