#include "probe/nvml/gpm.h"

#include <algorithm>
#include <cmath>

namespace gpuyard::nvml {
namespace {

constexpr Duration kShortestSpan = 100ms;
constexpr double kMib = 1024 * 1024;

constexpr std::array kWanted{GpmId::kGraphicsPercent, GpmId::kSmPercent,       GpmId::kTensorPercent,
                             GpmId::kDramPercent,     GpmId::kPcieMibToGpu,    GpmId::kPcieMibFromGpu,
                             GpmId::kNvlinkMibToGpu,  GpmId::kNvlinkMibFromGpu};

std::optional<double> metric(const GpmRequest& request, GpmId id) {
  const GpmMetric& found = request.metrics[static_cast<std::size_t>(std::ranges::find(kWanted, id) - kWanted.begin())];
  if (found.status != Status::kSuccess || !std::isfinite(found.value) || found.value < 0) return std::nullopt;
  return found.value;
}

}  // namespace

bool has_gpm(const Library& library, Device card) {
  GpmSupport support;
  return library.gpm_support(card, &support) == Status::kSuccess && support.supported != 0;
}

GpmMeter::GpmMeter(const Library& library, std::optional<int> gpu_instance)
    : library_(library), gpu_instance_(gpu_instance) {
  for (GpmSample* sample : {&earlier_, &later_}) {
    if (library_.gpm_allocate(sample) != Status::kSuccess) *sample = nullptr;
  }
}

GpmMeter::~GpmMeter() {
  for (GpmSample sample : {earlier_, later_}) {
    if (sample != nullptr) library_.gpm_free(sample);
  }
}

const GpmActivity& GpmMeter::read(Device card) {
  if (earlier_ == nullptr || later_ == nullptr) return activity_;
  if (sampled_ && instant_now() - *sampled_ <= kShortestSpan) return activity_;
  std::swap(earlier_, later_);
  const Status status = gpu_instance_ ? library_.gpm_mig_sample(card, static_cast<unsigned>(*gpu_instance_), later_)
                                      : library_.gpm_sample(card, later_);
  const bool sampled = status == Status::kSuccess;
  activity_ = sampled && sampled_ ? compare_samples() : GpmActivity{};
  sampled_ = sampled ? std::optional{instant_now()} : std::nullopt;
  return activity_;
}

GpmActivity GpmMeter::compare_samples() const {
  GpmRequest request;  // Only the entries in use are set, so that the pages of the rest are never touched.
  request.version = kGpmVersion;
  request.count = kWanted.size();
  request.earlier = earlier_;
  request.later = later_;
  std::ranges::transform(kWanted, request.metrics.begin(), [](GpmId id) {
    return GpmMetric{.id = id, .value = NAN};  // Absent, unless the driver writes it.
  });
  if (library_.gpm_metrics(&request) != Status::kSuccess) return {};
  const auto percent = [&](GpmId id) {
    const auto value = metric(request, id);
    return value ? std::optional{std::min(*value, 100.0)} : std::nullopt;
  };
  const auto rate = [&](GpmId id) {
    const auto value = metric(request, id);
    return value ? std::optional{*value * kMib} : std::nullopt;
  };
  return {.graphics_percent = percent(GpmId::kGraphicsPercent),
          .sm_percent = percent(GpmId::kSmPercent),
          .tensor_percent = percent(GpmId::kTensorPercent),
          .dram_percent = percent(GpmId::kDramPercent),
          .pcie = {.to_gpu = rate(GpmId::kPcieMibToGpu), .from_gpu = rate(GpmId::kPcieMibFromGpu)},
          .nvlink = {.to_gpu = rate(GpmId::kNvlinkMibToGpu), .from_gpu = rate(GpmId::kNvlinkMibFromGpu)}};
}

}  // namespace gpuyard::nvml
