#pragma once

#include <cstdint>
#include <string>

namespace gpuyard {

std::uint64_t random_number();
/// 32 hexadecimal digits that nobody can guess.
std::string random_secret();

}  // namespace gpuyard
