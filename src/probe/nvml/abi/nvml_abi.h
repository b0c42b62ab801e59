#pragma once

// The part of NVML's binary interface that gpuyard uses, in our own words. It includes nothing of ours, so the probe
// and the simulated driver can share it and nothing else. A unit test holds it against NVIDIA's header.

#include <array>
#include <cstddef>
#include <cstdint>

namespace gpuyard::nvml {

enum class Status : unsigned {
  kSuccess = 0,
  kUninitialized = 1,
  kInvalidArgument = 2,
  kNotSupported = 3,
  kNoPermission = 4,
  kNotFound = 6,
  kInsufficientSize = 7,
  kDriverNotLoaded = 9,
  kTimeout = 10,
  kFunctionNotFound = 13,
  kGpuIsLost = 15,
  kResetRequired = 16,
  kOperatingSystem = 17,
  kLibraryMismatch = 18,
  kStructVersionMismatch = 25,
  kUnknown = 999,
};

using Device = struct OpaqueDevice*;
using EventSet = struct OpaqueEventSet*;
using GpmSample = struct OpaqueGpmSample*;
using Counter = unsigned long long;

/// Room for any UUID, name or version.
constexpr unsigned kTextSize = 96;
constexpr Counter kNotAvailable = ~Counter{0};
constexpr unsigned kNoInstance = ~0U;
constexpr unsigned kMigEnabled = 1;

template <class Struct>
constexpr unsigned struct_version(unsigned number) {
  return static_cast<unsigned>(sizeof(Struct)) | number << 24U;
}

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned device_id;
  unsigned subsystem_id;
  std::array<char, 32> bus_id;
};

struct Utilization {
  unsigned gpu;
  unsigned memory;
};

struct MemoryV1 {
  Counter total;
  Counter free;
  Counter used;  // With the driver's reserve.
};

struct MemoryV2 {
  unsigned version = struct_version<MemoryV2>(2);
  Counter total = 0;
  Counter reserved = 0;
  Counter free = 0;
  Counter used = 0;  // Without it.
};

enum class Sensor : unsigned { kDie = 0 };

struct Temperature {
  unsigned version = struct_version<Temperature>(1);
  Sensor sensor = Sensor::kDie;
  int celsius = 0;
};

enum class Clock : unsigned { kGraphics = 0, kSm = 1, kMemory = 2, kVideo = 3 };

// Reasons for low clocks.
constexpr Counter kIdle = 0x1;
constexpr Counter kPowerCap = 0x4;
constexpr Counter kHardwareSlowdown = 0x8;
constexpr Counter kSoftwareThermal = 0x20;
constexpr Counter kHardwareThermal = 0x40;
constexpr Counter kPowerBrake = 0x80;

/// NVML speaks from the GPU's side: Tx leaves the GPU, and Rx reaches it.
enum class PcieDirection : unsigned { kFromGpu = 0, kToGpu = 1 };

struct ProcessV1 {
  unsigned pid;
  Counter memory;
};

/// Also the entry of the `_v3` calls, except on early R535, which spaces them kWideProcessSize apart.
struct ProcessV2 {
  unsigned pid;
  Counter memory;
  unsigned gpu_instance;
  unsigned compute_instance;
};
constexpr std::size_t kWideProcessSize = 32;

struct ProcessSample {
  unsigned pid;
  Counter microseconds;  // Unix time.
  unsigned sm;
  unsigned memory;
  unsigned encoder;
  unsigned decoder;
};

enum class Field : unsigned {
  kNvlinkCount = 91,
  kNvlinkKibFromGpu = 138,
  kNvlinkKibToGpu = 139,
  kRecoveryAction = 230,
};
constexpr unsigned kAllLinks = ~0U;

/// The values of the field kRecoveryAction.
enum class Recovery : unsigned { kNone = 0, kReset = 1, kReboot = 2, kDrainPeers = 3, kDrainAndReset = 4 };

enum class Enabled : unsigned { kNo = 0, kYes = 1 };
enum class Computing : unsigned { kDefault = 0, kExclusiveThread = 1, kProhibited = 2, kExclusiveProcess = 3 };
enum class MemoryError : unsigned { kCorrected = 0, kUncorrected = 1 };
enum class EccSpan : unsigned { kSinceLoad = 0 };
enum class Retirement : unsigned { kForCorrected = 0, kForUncorrected = 1 };

enum class ValueType : unsigned {
  kDouble = 0,
  kUnsigned = 1,
  kUnsignedLong = 2,
  kUnsignedLongLong = 3,
  kLongLong = 4,
  kInt = 5,
  kUnsignedShort = 6,
};

struct FieldValue {
  Field field;
  unsigned scope;
  long long microseconds;
  long long latency;
  ValueType type;
  Status status;
  alignas(8) std::array<char, 8> value;
};

constexpr Counter kXidEvents = 0x8;

struct Event {
  Device device;
  Counter type;
  Counter data;
  unsigned gpu_instance;
  unsigned compute_instance;
};

/// GPM's structs take a plain number, without their size.
constexpr unsigned kGpmVersion = 1;

struct GpmSupport {
  unsigned version = kGpmVersion;
  unsigned supported = 0;
};

enum class GpmId : unsigned {
  kGraphicsPercent = 1,
  kSmPercent = 2,
  kTensorPercent = 5,
  kDramPercent = 10,
  kPcieMibFromGpu = 20,
  kPcieMibToGpu = 21,
  kNvlinkMibToGpu = 60,
  kNvlinkMibFromGpu = 61,
};

struct GpmMetric {
  GpmId id;
  Status status;
  double value;
  std::array<char*, 3> names;
};

struct GpmRequest {
  unsigned version;
  unsigned count;
  GpmSample earlier;
  GpmSample later;
  std::array<GpmMetric, 1024> metrics;  // NVIDIA's array keeps growing under the same version, so ours is ample.
};

}  // namespace gpuyard::nvml
