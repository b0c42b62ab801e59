#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "stacks/python/python_reader.h"

namespace gpuyard::python {

using Address = std::uint64_t;

/// A copy of some of the process's bytes. It is empty if the read failed.
class Block {
 public:
  Block() = default;
  explicit Block(std::vector<std::byte> bytes) : bytes_(std::move(bytes)) {}

  explicit operator bool() const { return !bytes_.empty(); }
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

  /// Zero outside the block.
  template <class T = Address>
  [[nodiscard]] T at(std::size_t offset) const {
    T value{};
    if (offset <= bytes_.size() && sizeof value <= bytes_.size() - offset)
      std::memcpy(&value, bytes_.data() + offset, sizeof value);
    return value;
  }

 private:
  std::vector<std::byte> bytes_;
};

/// Reads a process within an allowance, so that no content of its memory can make one request expensive.
class BoundedMemory {
 public:
  explicit BoundedMemory(ProcessMemory& memory) : memory_(memory) {}

  void renew_allowance() { allowance_ = kAllowance; }

  /// As many of the `size` bytes as are mapped.
  Block read_up_to(Address address, std::size_t size) {
    if (size > kAllowance || size + kCostOfCall > allowance_) return {};
    allowance_ -= size + kCostOfCall;
    std::vector<std::byte> bytes(size);
    bytes.resize(std::min(size, memory_.read(address, bytes)));
    return Block{std::move(bytes)};
  }

  /// All of the `size` bytes, or none.
  Block read(Address address, std::size_t size) {
    Block block = read_up_to(address, size);
    if (block.bytes().size() != size) return {};
    return block;
  }

 private:
  static constexpr std::size_t kAllowance = 4U << 20U;  // In bytes.
  static constexpr std::size_t kCostOfCall = 256;

  ProcessMemory& memory_;
  std::size_t allowance_ = kAllowance;
};

}  // namespace gpuyard::python
