#include "stacks/python/exported_symbols.h"

#include <elf.h>

#include <algorithm>

namespace gpuyard::python {
namespace {

constexpr std::size_t kMostSegments = 64;
constexpr std::uint64_t kMostDynamicBytes = 8192;
constexpr std::uint32_t kLongestHashChain = 128;

bool is_supported_elf(const Elf64_Ehdr& header) {
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_ident[EI_CLASS] == ELFCLASS64 &&
         header.e_ident[EI_DATA] == ELFDATA2LSB && header.e_phnum <= kMostSegments;
}

}  // namespace

std::optional<ExportedSymbols> ExportedSymbols::at(BoundedMemory& memory, Address start) {
  const auto header = memory.read(start, sizeof(Elf64_Ehdr)).at<Elf64_Ehdr>(0);
  if (!is_supported_elf(header)) return std::nullopt;

  const Block segments = memory.read(start + header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  std::optional<Elf64_Phdr> first;
  std::optional<Elf64_Phdr> dynamic;
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    const auto segment = segments.at<Elf64_Phdr>(index * sizeof(Elf64_Phdr));
    if (segment.p_type == PT_LOAD && !first) first = segment;
    if (segment.p_type == PT_DYNAMIC) dynamic = segment;
  }
  if (!first || !dynamic) return std::nullopt;

  ExportedSymbols file{memory};
  file.bias_ = start - (first->p_vaddr - first->p_offset);
  const Block entries = memory.read(file.bias_ + dynamic->p_vaddr, std::min(dynamic->p_memsz, kMostDynamicBytes));
  for (std::size_t offset = 0; entries.at<Elf64_Dyn>(offset).d_tag != DT_NULL; offset += sizeof(Elf64_Dyn)) {
    const auto entry = entries.at<Elf64_Dyn>(offset);
    // glibc relocates these pointers in place, and musl does not.
    const Address table = entry.d_un.d_ptr >= start ? entry.d_un.d_ptr : entry.d_un.d_ptr + file.bias_;
    if (entry.d_tag == DT_SYMTAB) file.symbols_ = table;
    if (entry.d_tag == DT_STRTAB) file.names_ = table;
    if (entry.d_tag == DT_GNU_HASH) file.gnu_hash_ = table;
    if (entry.d_tag == DT_HASH) file.classic_hash_ = table;
  }
  if (file.symbols_ == 0 || file.names_ == 0 || (file.gnu_hash_ == 0 && file.classic_hash_ == 0)) return std::nullopt;
  return file;
}

std::optional<Address> ExportedSymbols::find(std::string_view name) const {
  return gnu_hash_ != 0 ? find_by_gnu_hash(name) : find_by_classic_hash(name);
}

std::optional<Address> ExportedSymbols::find_by_gnu_hash(std::string_view name) const {
  std::uint32_t hash = 5381;
  for (const char letter : name) hash = hash * 33 + static_cast<unsigned char>(letter);

  struct Header {
    std::uint32_t buckets, first_symbol, filter_words, filter_shift;
  };
  const auto header = memory_->read(gnu_hash_, sizeof(Header)).at<Header>(0);
  if (header.buckets == 0) return std::nullopt;
  const Address buckets = gnu_hash_ + sizeof(Header) + header.filter_words * sizeof(Address);
  const std::uint32_t first = word(buckets, hash % header.buckets);
  if (first == 0 || first < header.first_symbol) return std::nullopt;

  // A chain holds its symbols' hashes, in which the lowest bit marks the last one.
  const Address start = buckets + (std::uint64_t{header.buckets} + first - header.first_symbol) * sizeof hash;
  const Block chain = memory_->read_up_to(start, kLongestHashChain * sizeof hash);
  for (std::uint32_t step = 0; step < kLongestHashChain; ++step) {
    const auto other = chain.at<std::uint32_t>(step * sizeof hash);
    if ((other | 1U) == (hash | 1U)) {
      if (const auto found = definition(first + step, name)) return found;
    }
    if ((other & 1U) != 0) break;
  }
  return std::nullopt;
}

std::optional<Address> ExportedSymbols::find_by_classic_hash(std::string_view name) const {
  std::uint32_t hash = 0;
  for (const char letter : name) {
    hash = (hash << 4U) + static_cast<unsigned char>(letter);
    hash = (hash ^ ((hash >> 24U) & 0xf0U)) & 0x0fffffffU;
  }

  const std::uint64_t buckets = word(classic_hash_, 0);
  if (buckets == 0) return std::nullopt;
  std::uint32_t index = word(classic_hash_, 2 + hash % buckets);
  for (std::uint32_t step = 0; index != STN_UNDEF && step < kLongestHashChain; ++step) {
    if (const auto found = definition(index, name)) return found;
    index = word(classic_hash_, 2 + buckets + index);
  }
  return std::nullopt;
}

std::optional<Address> ExportedSymbols::definition(std::uint32_t index, std::string_view name) const {
  const auto symbol = memory_->read(symbols_ + index * sizeof(Elf64_Sym), sizeof(Elf64_Sym)).at<Elf64_Sym>(0);
  if (symbol.st_shndx == SHN_UNDEF) return std::nullopt;
  const Block text = memory_->read(names_ + symbol.st_name, name.size() + 1);
  if (!text || std::memcmp(text.bytes().data(), name.data(), name.size()) != 0 || text.at<char>(name.size()) != 0)
    return std::nullopt;
  return bias_ + symbol.st_value;
}

std::uint32_t ExportedSymbols::word(Address table, std::uint64_t index) const {
  return memory_->read(table + index * sizeof(std::uint32_t), sizeof(std::uint32_t)).at<std::uint32_t>(0);
}

}  // namespace gpuyard::python
