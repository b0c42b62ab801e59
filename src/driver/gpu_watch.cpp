#include "driver/gpu_watch.h"

#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include "base/file.h"
#include "base/log.h"
#include "driver/driver_child.h"

namespace gpuyard {
namespace {

constexpr Duration kFirstBackOff = 250ms;
constexpr Duration kLongestWaitWithoutChild = 30s;
constexpr Duration kLongestBackOff = 5min;
constexpr Duration kSoundToForgetBackOff = 1min;
/// NVML can take half a minute to start on a large machine.
constexpr Duration kLongestTrial = 1min;
/// Children that outlast SIGKILL inside the driver. More of them would only queue for the same lock.
constexpr std::size_t kMostDying = 4;

/// Nodes without GPUs often have the driver's library too, so only the bus tells them from a node whose driver fails.
bool has_nvidia_card() {
  static const bool kFound = std::ranges::any_of(list_folder("/sys/bus/pci/devices"), [](const std::string& device) {
    const auto read = [&](const char* name) { return read_file("/sys/bus/pci/devices/" + device + name).value_or(""); };
    // A card that was passed to a virtual machine is not this driver's to list.
    return read("/vendor").starts_with("0x10de") && read("/class").starts_with("0x03") &&
           read("/uevent").find("DRIVER=vfio") == std::string::npos;
  });
  return kFound;
}

}  // namespace

GpuWatch::GpuWatch(Options options)
    : options_(std::move(options)), current_(std::make_unique<DriverChild>(options_, listened_)) {}

GpuWatch::~GpuWatch() { rest(); }

void GpuWatch::rest() {
  retire(current_);
  retire(successor_);
  std::erase_if(dying_, reap_if_ended);
  roster_ = {};
}

UniqueFd GpuWatch::news() const {
  // A copy, since the child may be replaced while somebody waits.
  return UniqueFd{current_ ? ::fcntl(current_->socket().get(), F_DUPFD_CLOEXEC, 0) : -1};
}

const DriverView& GpuWatch::update(Instant now) {
  // A longer gap means that the daemon was stopped or the machine frozen, which is not the fault of any GPU.
  listened_ += std::clamp(now - last_update_.value_or(now), Duration{}, options_.interval);
  last_update_ = now;

  if (!current_) {
    current_ = std::make_unique<DriverChild>(options_, listened_);
    last_sound_ = listened_;
  }
  const bool was_reading = !current_->ended();
  std::vector<nvml::Xid> xids = current_->listen(listened_);
  if (was_reading && current_->ended() && current_->score() > 0) {
    say("the process that reads the NVIDIA driver ended; starting another");
  }
  if (successor_) {
    std::vector<nvml::Xid> also_seen = successor_->listen(listened_);
    if (!was_reading) xids = std::move(also_seen);
    judge_successor();
  }
  if (const auto pid = current_->ended() ? current_->take_pid() : std::nullopt) dying_.push_back(*pid);
  std::erase_if(dying_, reap_if_ended);
  consider_successor();

  for (const nvml::Xid& xid : xids) roster_.count_xid(xid.card_uuid, xid.gpu_instance, xid.code);
  DriverView latest = current_->view();
  latest.failing =
      latest.gpus.empty() && !latest.problem.empty() && !latest.starting && (latest.simulated || has_nvidia_card());
  roster_.take(std::move(latest), current_->starting() ? GpuHealth::kHung : GpuHealth::kLost);
  return roster_.view();
}

void GpuWatch::judge_successor() {
  if (!successor_->settled()) return;
  const bool lists_anew = current_->outdated() && successor_->complete();
  const bool does_better = !successor_->ended() && (lists_anew || successor_->score() > current_->score());
  // Of two that read nothing, one that has just failed knows best what is wrong.
  const bool knows_why = current_->score() == 0 && current_->age() > kLongestTrial && successor_->ended();
  if (current_->ended() || does_better || knows_why) {
    std::swap(current_, successor_);
  } else if (!current_->sound() && !successor_->complete() && successor_->age() < kLongestTrial) {
    return;
  }
  retire(successor_);
  last_attempt_ = listened_;
}

void GpuWatch::consider_successor() {
  if (current_->sound()) {
    last_sound_ = listened_;
    if (listened_ - last_troubled_ >= kSoundToForgetBackOff) back_off_ = {};
    return;
  }
  last_troubled_ = listened_;
  if (successor_) return;
  const Duration waited = listened_ - last_attempt_;
  if (current_->ended()) {
    if (dying_.size() >= kMostDying || waited < std::min(back_off_, kLongestWaitWithoutChild)) return;
  } else {
    const bool persists = current_->outdated() || listened_ - last_sound_ >= options_.patience;
    if (!persists || !dying_.empty() || waited < back_off_) return;
  }
  successor_ = std::make_unique<DriverChild>(options_, listened_);
  back_off_ = std::clamp(back_off_ * 2, kFirstBackOff, kLongestBackOff);
}

void GpuWatch::retire(std::unique_ptr<DriverChild>& child) {
  if (const auto pid = child ? child->take_pid() : std::nullopt) {
    ::kill(raw(*pid), SIGKILL);
    dying_.push_back(*pid);
  }
  child.reset();
}

}  // namespace gpuyard
