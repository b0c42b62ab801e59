// Stands in for `gpuyard internal-driver`, so that these tests need not link the whole program.

#include <vector>

#include "driver/driver_process.h"

int main(int argc, char** argv) {
  const std::vector<std::string> arguments{argv + std::min(argc, 2), argv + argc};
  return gpuyard::driver_process_main(arguments);
}
