#pragma once

#include <bit>
#include <string>

#include "history/database.h"

// Numbers as they are stored in blobs.

namespace gpuyard {

static_assert(std::endian::native == std::endian::little);

template <class T>
void put(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline Damage damaged_readings() { return Damage{fail(Fault::kUnavailable, "this job's stored readings are damaged")}; }

inline std::string_view take_bytes(std::string_view& bytes, std::size_t count) {
  if (bytes.size() < count) throw damaged_readings();
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

template <class T>
T take(std::string_view& bytes) {
  T value{};
  take_bytes(bytes, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace gpuyard
