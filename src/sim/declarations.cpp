#include "sim/declarations.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gpuyard::sim {
namespace {

constexpr off_t kSlotSize = sizeof(Use);
constexpr off_t kEnd = 8192 * kSlotSize;
// The first byte is locked to claim a slot, and the second once it is filled, so no reader sees a former owner's use.
constexpr off_t kClaimed = 0;
constexpr off_t kFilled = 1;
constexpr double kFastest = 1e13;
constexpr std::uint64_t kMostBytes = 1ULL << 50U;

struct flock one_byte(off_t offset) { return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1}; }

bool lock(int file, off_t offset) {
  struct flock wanted = one_byte(offset);
  return ::fcntl(file, F_SETLK, &wanted) == 0;
}

/// Nothing for a process that this PID namespace cannot see, as with recent drivers.
std::optional<Pid> holder(int file, off_t offset) {
  struct flock held = one_byte(offset);
  // Only the first shows this process's own locks too, and gVisor has only the second.
  const bool answered = ::fcntl(file, F_OFD_GETLK, &held) == 0 || ::fcntl(file, F_GETLK, &held) == 0;
  if (!answered || held.l_type == F_UNLCK || held.l_pid <= 0) return std::nullopt;
  return Pid{held.l_pid};
}

double within(double value, double largest) { return value > 0 ? std::min(value, largest) : 0; }

Use bounded(Use use) {
  use.memory_bytes = std::min(use.memory_bytes, kMostBytes);
  use.load_percent = within(use.load_percent, 100);
  for (double* rate : {&use.pcie_to_gpu, &use.pcie_from_gpu, &use.nvlink}) *rate = within(*rate, kFastest);
  return use;
}

}  // namespace

UniqueFd open_declarations(const std::string& folder, int flags) {
  return open_file(folder + "/declarations", flags | O_NOFOLLOW, 0666);
}

Result<Declaration> Declaration::make(const std::string& folder, const std::vector<Use>& uses) {
  Declaration declaration;
  declaration.file_ = open_declarations(folder, O_RDWR);
  if (!declaration.file_ && errno == ENOENT) declaration.file_ = open_declarations(folder, O_RDWR | O_CREAT);
  if (!declaration.file_) return fail_errno("cannot declare GPU use in {}", printable(folder));
  const int file = declaration.file_.get();
  for (off_t offset = 0; declaration.offsets_.size() < uses.size(); offset += kSlotSize) {
    if (offset == kEnd) return fail_errno("cannot get a place among the declarations in {}", printable(folder));
    if (lock(file, offset + kClaimed)) declaration.offsets_.push_back(offset);
  }
  if (auto written = declaration.change(uses); !written) return written.error();
  for (const off_t offset : declaration.offsets_) {
    if (!lock(file, offset + kFilled)) return fail_errno("cannot lock the declarations in {}", printable(folder));
  }
  return declaration;
}

Result<> Declaration::change(const std::vector<Use>& uses) const {
  for (std::size_t place = 0; place < offsets_.size(); ++place) {
    if (::pwrite(file_.get(), &uses[place], kSlotSize, offsets_[place]) != kSlotSize) {
      return fail_errno("cannot declare GPU use");
    }
  }
  return {};
}

std::vector<Declared> read_declarations(int file) {
  std::vector<Declared> declared;
  std::array<Use, 72> block;
  for (off_t start = 0; start < kEnd; start += sizeof block) {
    // Owners are looked up before the slots are read, for the reason given at kFilled.
    const off_t length = std::clamp<off_t>(::lseek(file, 0, SEEK_END) - start, 0, sizeof block);
    std::array<std::optional<Pid>, block.size()> owners;
    for (off_t slot = 0; slot < length / kSlotSize; ++slot) {
      owners[static_cast<std::size_t>(slot)] = holder(file, start + slot * kSlotSize + kFilled);
    }
    const ssize_t count = ::pread(file, block.data(), sizeof block, start);
    for (std::size_t slot = 0; static_cast<off_t>(slot) < count / kSlotSize; ++slot) {
      if (owners[slot]) declared.push_back({*owners[slot], bounded(block[slot])});
    }
    if (count != sizeof block) break;
  }
  return declared;
}

}  // namespace gpuyard::sim
