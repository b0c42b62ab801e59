#include "driver/reports.h"

#include <cstring>
#include <type_traits>

namespace gpuyard {
namespace {

template <class T>
concept Plain = std::is_trivially_copyable_v<T>;

template <class T, class Wanted>
concept MaybeConst = std::is_same_v<std::remove_const_t<T>, Wanted>;

// Each type is taken apart by a structured binding, so that a new field fails to compile until it travels too.

void each_field(MaybeConst<DriverReport> auto& report, auto& visit) {
  auto& [simulated, version, cuda_version, problem, cards, outdated, faulty] = report;
  visit(simulated, version, cuda_version, problem, cards, outdated, faulty);
}

void each_field(MaybeConst<MigInstance> auto& instance, auto& visit) {
  auto& [parent_uuid, slot, gpu_instance, compute_instance] = instance;
  visit(parent_uuid, slot, gpu_instance, compute_instance);
}

void each_field(MaybeConst<GpuIdentity> auto& identity, auto& visit) {
  auto& [uuid, name, index, minor, bus_id, mig, partitioned, memory_kind] = identity;
  visit(uuid, name, index, minor, bus_id, mig, partitioned, memory_kind);
}

void each_field(MaybeConst<GpuReading> auto& reading, auto& visit) {
  auto& [taken, utilization, memory_busy, encoder, decoder, used, usable, total, power, power_limit, power_setting,
         energy, temperature, fan, sm_clock, graphics_clock, memory_clock, video_clock, throttling, sm, tensor, dram,
         pcie, nvlink, nvlinks, processes, blind_spots, hardware, compute_mode, has_display] = reading;
  visit(taken, utilization, memory_busy, encoder, decoder, used, usable, total, power, power_limit, power_setting,
        energy, temperature, fan, sm_clock, graphics_clock, memory_clock, video_clock, throttling, sm, tensor, dram,
        pcie, nvlink, nvlinks, processes, blind_spots, hardware, compute_mode, has_display);
}

void each_field(MaybeConst<Gpu> auto& gpu, auto& visit) {
  auto& [identity, health, problem, reading, counted_by_the_daemon] = gpu;
  visit(identity, health, problem, reading);
}

void each_field(MaybeConst<nvml::Round> auto& round, auto& visit) {
  auto& [gpus, erring] = round;
  visit(gpus, erring);
}

void each_field(MaybeConst<nvml::Xid> auto& xid, auto& visit) {
  auto& [card_uuid, gpu_instance, code] = xid;
  visit(card_uuid, gpu_instance, code);
}

struct Writer {
  void operator()(const auto&... values) { (put(values), ...); }

  template <class T>
  void put(const T& value) {
    if constexpr (Plain<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      put(value.size());
      bytes += value;
    } else if constexpr (requires { value.size(); }) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else if constexpr (requires { value.has_value(); }) {
      put(value.has_value());
      if (value) put(*value);
    } else {
      each_field(value, *this);
    }
  }

  std::string bytes;
};

/// Never reads past the end: what is missing comes out empty.
struct Reader {
  void operator()(auto&... values) { (get(values), ...); }

  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }

  std::string_view take(std::size_t count) {
    const std::string_view front = bytes.substr(0, count);
    bytes.remove_prefix(front.size());
    return front;
  }

  template <class T>
  void get(T& value) {
    if constexpr (Plain<T>) {
      take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = take(next<std::size_t>());
    } else if constexpr (requires { value.size(); }) {
      const auto count = next<std::size_t>();
      value.resize(std::min(count, bytes.size()));
      for (auto& item : value) get(item);
    } else if constexpr (requires { value.has_value(); }) {
      if (next<bool>()) get(value.emplace());
    } else {
      each_field(value, *this);
    }
  }

  template <std::size_t Kind = 0>
  std::optional<Report> report(std::size_t kind) {
    if constexpr (Kind < std::variant_size_v<Report>) {
      return kind == Kind ? Report{next<std::variant_alternative_t<Kind, Report>>()} : report<Kind + 1>(kind);
    }
    return std::nullopt;
  }

  std::string_view bytes;
};

struct Header {
  std::size_t kind = 0;
  std::size_t length = 0;  // Of what follows.
};

}  // namespace

std::string encode(const Report& report) {
  Writer writer;
  writer.bytes.reserve(2048);
  writer.bytes.resize(sizeof(Header));
  std::visit(writer, report);
  const Header header{.kind = report.index(), .length = writer.bytes.size() - sizeof(Header)};
  std::memcpy(writer.bytes.data(), &header, sizeof header);
  return std::move(writer.bytes);
}

std::optional<Report> take_report(std::string_view& bytes) {
  if (bytes.size() < sizeof(Header)) return std::nullopt;
  Reader stream{bytes};
  const auto header = stream.next<Header>();
  if (stream.bytes.size() < header.length) return std::nullopt;
  Reader body{stream.take(header.length)};
  bytes = stream.bytes;
  return body.report(header.kind);
}

}  // namespace gpuyard
