#pragma once

#include "model/charge.h"

namespace gpuyard {

// The stored form of charges, little-endian: each struct's fields in the order of `lay_out`. Numbers and times are
// int64, a flag is a byte, and a list or a text follows its uint32 length. Decoding throws Failure on bytes cut short.

std::string encode_parts(const std::vector<PartCharge>& parts);
std::vector<PartCharge> decode_parts(std::string_view bytes);

std::string encode_tally(const Tally& tally);
/// Into a tally that can be used again, since an answer reads thousands.
void decode_tally(std::string_view bytes, Tally& tally);

}  // namespace gpuyard
