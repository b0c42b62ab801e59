#pragma once

#include <optional>
#include <string_view>

#include "stacks/python/bounded_memory.h"

namespace gpuyard::python {

/// The dynamic symbols of a loaded program or library. They are read from memory, since the file may be deleted, in
/// another mount namespace, or not what its name says.
class ExportedSymbols {
 public:
  /// `start` is where the file's first byte is mapped. Nothing unless it is 64-bit little-endian ELF.
  static std::optional<ExportedSymbols> at(BoundedMemory& memory, Address start);

  /// Nothing if the file does not define the symbol, even if it uses it.
  [[nodiscard]] std::optional<Address> find(std::string_view name) const;

 private:
  explicit ExportedSymbols(BoundedMemory& memory) : memory_(&memory) {}

  [[nodiscard]] std::optional<Address> find_by_gnu_hash(std::string_view name) const;
  [[nodiscard]] std::optional<Address> find_by_classic_hash(std::string_view name) const;
  [[nodiscard]] std::optional<Address> definition(std::uint32_t index, std::string_view name) const;
  [[nodiscard]] std::uint32_t word(Address table, std::uint64_t index) const;

  BoundedMemory* memory_;
  Address bias_ = 0;  // What the loader added to the file's addresses.
  Address symbols_ = 0;
  Address names_ = 0;
  Address gnu_hash_ = 0;
  Address classic_hash_ = 0;
};

}  // namespace gpuyard::python
