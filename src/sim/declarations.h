#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/ids.h"

// The `declarations` file is an array of slots. A slot counts only while a process holds a record lock on it, so the
// kernel withdraws it when that process ends, and names its PID as the reader's namespace sees it. The file is read,
// not mapped: anyone may write to it, and cutting it short would crash a reader that had mapped it.

namespace gpuyard::sim {

// The driver's lists of processes.
constexpr std::uint32_t kComputeList = 1;
constexpr std::uint32_t kGraphicsList = 2;
constexpr std::uint32_t kMpsList = 4;
/// Not a list: the process gets the load samples of its GPU's MPS clients.
constexpr std::uint32_t kServesMps = 8;

constexpr std::int32_t kWholeCard = -1;

/// What one process says that it does on one GPU. Rates are in bytes per second.
struct Use {
  std::int32_t gpu = 0;
  std::int32_t mig_slot = kWholeCard;
  std::uint64_t lists = kComputeList;
  std::uint64_t memory_bytes = 0;
  double load_percent = 0;
  double pcie_to_gpu = 0;
  double pcie_from_gpu = 0;
  double nvlink = 0;  // In each direction.
};

struct Declared {
  Pid pid{};
  Use use;
};

/// A workload's slots. A process has at most one of these, and its forked children do not hold them.
class Declaration {
 public:
  static Result<Declaration> make(const std::string& folder, const std::vector<Use>& uses);

  /// As many uses as it was made with.
  [[nodiscard]] Result<> change(const std::vector<Use>& uses) const;

 private:
  UniqueFd file_;
  std::vector<off_t> offsets_;
};

UniqueFd open_declarations(const std::string& folder, int flags);

/// Those of live processes, with their figures brought within bounds.
std::vector<Declared> read_declarations(int file);

}  // namespace gpuyard::sim
