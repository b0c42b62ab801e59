#include "server/randomness.h"

#include <sys/random.h>

#include "base/result.h"

namespace gpuyard {

std::uint64_t random_number() {
  std::uint64_t number = 0;
  if (::getrandom(&number, sizeof number, 0) != sizeof number) throw Failure{fail_errno("cannot get random bytes")};
  return number;
}

std::string random_secret() { return fmt::format("{:016x}{:016x}", random_number(), random_number()); }

}  // namespace gpuyard
