#include "base/raw_text.h"

#include <boost/algorithm/hex.hpp>

namespace gpuyard {

void describe(Json& json, RawText& text) {
  std::string digits = boost::algorithm::hex(text.bytes);
  json("hex", digits);
  try {
    text.bytes = boost::algorithm::unhex(digits);
  } catch (const boost::algorithm::hex_decode_error&) {
    throw Failure{fail(Fault::kInvalid, "\"hex\" must be pairs of hexadecimal digits")};
  }
}

}  // namespace gpuyard
