#include "formats/logs/rows.h"

#include <algorithm>

#include "base/text.h"
#include "formats/logs/job_cells.h"
#include "formats/logs/lines.h"

namespace gpuyard {
namespace {

constexpr std::size_t kLongestName = 255;
/// The most that nvidia-smi is taken to need for one GPU.
constexpr Duration kLongestTurn = 500ms;

bool says_yes(std::string_view cell) {
  const std::string word = lower_case(cell);
  return word == "true" || word == "1" || word == "yes";
}

std::string name_in(std::string_view cell) { return is_missing(cell) ? "" : valid_utf8(cell, kLongestName); }

/// `2`, `2.0`, `gpu2` or `cuda:2`
std::optional<int> index_in(std::string_view cell) {
  if (cell.ends_with(".0")) cell.remove_suffix(2);
  const std::string lower = lower_case(cell);
  for (const std::string_view prefix : {"gpu", "cuda:", ""}) {
    if (lower.starts_with(prefix)) return to_number<std::uint16_t>(trim(cell.substr(prefix.size())));
  }
  return std::nullopt;
}

/// How long a round of `gpus` rows waits between them at most, if every wait between rounds is clearly longer.
std::optional<Duration> wait_within_rounds(std::span<const Duration> waits, std::size_t gpus) {
  Duration within{};
  Duration between = Duration::max();
  for (std::size_t at = 0; at < waits.size(); ++at) {
    if ((at + 1) % gpus == 0) {
      between = std::min(between, waits[at]);
    } else {
      within = std::max(within, waits[at]);
    }
  }
  const bool fits = within < kLongestTurn && between > 3 * within && gpus <= waits.size();
  return fits ? std::optional{between / 2} : std::nullopt;
}

}  // namespace

RowSorter::RowSorter(const Layout& layout, const LogFacts& facts)
    : facts_(facts), channels_(layout.channels), gpus_in_turn_(facts.gpus), has_date_(layout.has(Role::kDate)) {
  for (const Role role : {Role::kOtherId, Role::kUuid, Role::kGpu}) {
    if (layout.has(role)) gpu_key_ = role;
  }
  takes_turns_ = !gpu_key_ && std::ranges::any_of(channels_, [](Channel channel) { return info(channel).of_gpu; });
  if (const auto unknown = layout.unknown_names(); channels_.empty() && !unknown.empty()) {
    refuse("no column is a known reading ({}): name them all, as in --columns time,gpu,utilization.gpu,memory.used",
           join(std::span{unknown}.first(std::min<std::size_t>(unknown.size(), 5)), ", "));
  }
  if (!layout.has(Role::kTime) && !facts.interval) {
    refuse("no column is named time or timestamp: say how far apart the samples are, as in --interval 1s{}",
           takes_turns_ && !facts.gpus ? ", and of how many GPUs if several, as in --gpus 4" : "");
  }
  if (!gpus_in_turn_ && (!layout.has(Role::kTime) || layout.has(Role::kNode))) gpus_in_turn_ = 1;
}

LoggedNode& RowSorter::node_of(const RowCells& cells) {
  const std::string_view name = cells[Role::kNode];
  if (const auto known = node_places_.find(name); known != node_places_.end()) return nodes_[known->second];
  if (nodes_.size() == kMostLogNodes) refuse("{} is one node more than the limit of {}", quote(name), kMostLogNodes);
  node_places_.emplace(name, nodes_.size());
  LoggedNode& node = nodes_.emplace_back();
  node.job.node = name_in(name);
  node.is_running = says_yes(cells[Role::kRunning]) || lower_case(cells[Role::kState]) == name_of(JobState::kRunning);
  if (!is_missing(cells[Role::kRequested])) node.requested = says_yes(cells[Role::kRequested]);
  for (const auto& [kind, word] : names(JobKind{})) {
    if (lower_case(cells[Role::kKind]) == word) node.job.exported_from = kind;
  }
  if (const auto number = to_number<std::uint64_t>(cells[Role::kJobId]))
    node.job.id = fmt::format("{}{}", node.job.exported_from == JobKind::kEnvironment ? "e" : "", *number);
  node.job.is_run = says_yes(cells[Role::kIsRun]);
  read_ending(cells, node.job);
  return node;
}

void RowSorter::read_ending(const RowCells& cells, Job& job) {
  const auto count = [&](Role role) -> std::optional<int> {
    const auto place = cells.layout.place(role);
    const auto number = place ? values_.plain_number(cells.layout, *place, cells.all[*place]) : std::nullopt;
    return number ? std::optional{static_cast<int>(*number)} : std::nullopt;
  };
  job.oom_kills = count(Role::kOomKills);
  job.node_count = count(Role::kNodeCount);
  job.ending = {.exit_code = count(Role::kExitCode), .signal = count(Role::kSignal)};
  const auto state = from_name<JobState>(lower_case(cells[Role::kState]));
  if (state && *state != JobState::kRunning && *state != JobState::kWaiting) job.ending.state = state;
  if (!is_missing(cells[Role::kEvents])) read_events_cell(cells[Role::kEvents], job);
  if (!is_missing(cells[Role::kWrongGpus])) read_wrong_gpus_cell(cells[Role::kWrongGpus], job);
}

/// An empty key stands for the node itself.
LoggedDevice& RowSorter::device_of(LoggedNode& node, std::string_view key, const RowCells* cells) {
  if (const auto known = std::ranges::find(node.devices, key, &LoggedDevice::key); known != node.devices.end())
    return *known;
  if (!key.empty() && is_missing(key)) return device_of(node, "", cells);
  const auto gpus = std::ranges::count_if(node.devices, [](const LoggedDevice& device) { return !device.key.empty(); });
  LoggedDevice& device =
      node.devices.emplace_back(LoggedDevice{.key = std::string{key}, .track = Track{channels_, facts_.interval}});
  if (key.empty()) return device;
  if (std::cmp_equal(gpus, kMostLogGpusOnANode) || ++gpu_count_ > kMostLogGpus) {
    refuse("{} is one GPU more than the limit of {} on a node and {} in all", quote(key), kMostLogGpusOnANode,
           kMostLogGpus);
  }
  const auto index = gpu_key_ == Role::kOtherId ? std::nullopt : index_in(key);
  JobGpu& gpu = device.gpu.emplace(
      JobGpu{.uuid = index ? "" : name_in(key), .name = only_name_, .index = index.value_or(static_cast<int>(gpus))});
  if (cells == nullptr) return device;
  if (const std::string uuid = name_in((*cells)[Role::kUuid]); !uuid.empty()) gpu.uuid = uuid;
  gpu.name = name_in((*cells)[Role::kName]);
  gpu.shared = says_yes((*cells)[Role::kShared]);
  gpu.simulated = says_yes((*cells)[Role::kSimulated]) || lower_case(gpu.name).find("simulated") != std::string::npos;
  device.booking = unless_empty(lower_case(name_in((*cells)[Role::kShare])));
  if (const auto size = to_number<std::uint64_t>((*cells)[Role::kCardMemory])) device.card_memory = Bytes{*size};
  const auto label = split((*cells)[Role::kLabel], ':');
  if (!label.empty()) gpu.index = index_in(label[0]).value_or(gpu.index);
  if (label.size() > 1) gpu.mig_slot = index_in(label[1]);
  return device;
}

void RowSorter::add(const Layout& layout, std::span<const std::string_view> all, std::size_t line) {
  const RowCells cells{layout, all};
  entry_.line = line;
  if (layout.has(Role::kTime)) {
    entry_.time = clock_.read(cells[Role::kDate], cells[Role::kTime]);
  } else if (!origin_) {
    origin_ = has_date_ ? clock_.read(cells[Role::kDate], "") : unknown_day();
  }
  if (const auto place = layout.place(Role::kDuration)) {
    const auto seconds = values_.plain_number(layout, *place, all[*place]);
    entry_.duration = seconds ? std::optional{from_seconds(*seconds)} : std::nullopt;
  }
  values_.read(layout, all, line, entry_.sample);
  const std::string_view kind = cells[Role::kKind];
  values_.drop_far_over(entry_.sample, facts_, line, !kind.empty() && kind != name_of(JobKind::kFile));
  LoggedNode& node = node_of(cells);
  if (!takes_turns_) return record(device_of(node, gpu_key_ ? cells[*gpu_key_] : "", &cells), entry_);
  if (node.devices.empty()) only_name_ = name_in(cells[Role::kName]);
  if (gpus_in_turn_) return add_in_turn(node, entry_);
  uncounted_.push_back(entry_);
  if (uncounted_.size() > 3 * kMostLogGpusOnANode) count_gpus_by_their_times();
}

/// nvidia-smi asks its GPUs within milliseconds of each other, and then sleeps.
void RowSorter::count_gpus_by_their_times() {
  std::vector<Duration> waits;
  for (std::size_t at = 1; at < uncounted_.size(); ++at)
    waits.push_back(std::chrono::abs(*uncounted_[at].time - *uncounted_[at - 1].time));
  gpus_in_turn_ = 1;
  for (std::size_t gpus = 2; gpus <= kMostLogGpusOnANode && !longest_turn_; ++gpus) {
    longest_turn_ = wait_within_rounds(waits, gpus);
    if (longest_turn_) gpus_in_turn_ = gpus;
  }
  const auto close = std::ranges::count_if(waits, [](Duration wait) { return wait < 50ms; });
  const bool is_even =
      !waits.empty() && std::ranges::min(waits) > 0s && std::ranges::max(waits) < 3 * std::ranges::min(waits);
  if (!longest_turn_ && 3 * close > std::ssize(waits) && !is_even) {
    refuse("rows share their times, and no column tells their GPUs apart: say how many take turns, as in --gpus 4");
  }
  for (const Entry& entry : std::exchange(uncounted_, {})) add_in_turn(nodes_.front(), entry);
}

void RowSorter::add_in_turn(LoggedNode& node, const Entry& entry) {
  if (longest_turn_ && previous_turn_ && entry.time > *previous_turn_ + std::max(*longest_turn_, kLongestTurn))
    node.turn = 0;
  previous_turn_ = entry.time;
  const std::size_t turn = std::exchange(node.turn, (node.turn + 1) % gpus_in_turn_.value_or(1));
  record(turn < node.devices.size() ? node.devices[turn] : device_of(node, std::to_string(turn), nullptr), entry);
}

void RowSorter::restart() {
  for (LoggedNode& node : nodes_) node.turn = 0;
}

void RowSorter::record(LoggedDevice& device, const Entry& entry) {
  // A time server sets a clock back by about this much at most.
  constexpr Duration kClockStep = 2s;
  WallTime time = entry.time ? *entry.time + device.clock_shift : *origin_ + device.rows++ * *facts_.interval;
  if (device.latest && entry.time) {
    const Duration correction = clock_.correction(*device.latest, time);
    device.clock_shift += correction;
    time += correction;
    if (time < *device.latest - kClockStep) {
      refuse(
          "line {}: the time goes back by {}: sort the rows from oldest to newest, or add the node or gpu column "
          "that tells them apart",
          entry.line, duration_text(*device.latest - time));
    }
    if (time <= *device.latest && repeats_++ == 0) first_repeat_ = entry.line;
    time = std::max(time, *device.latest);
  }
  device.latest = time;
  if (const auto& load = entry.sample[slot_of(Channel::kGpuUtilization)]; device.gpu) {
    std::optional<WallTime>& since = device.gpu->idle_since;
    since = load && load->max == 0 ? std::optional{since.value_or(time)} : std::nullopt;
  }
  device.track.add(time, entry.duration, entry.sample);
}

std::vector<JobPart> RowSorter::finish() {
  if (!uncounted_.empty()) count_gpus_by_their_times();
  const std::vector<std::string> strays = values_.strays();
  std::vector<JobPart> parts = assemble(std::move(nodes_), facts_);
  Job& job = parts.front().job;
  for (const std::string& text : strays) job.note(job.start, "impossible-values", text);
  for (const auto& [text, is_most] : values_.far_over())
    job.note(job.start, is_most ? kUntrustedEvent : "impossible-values", text);
  if (repeats_ > 0) {
    job.note(job.start, "repeated-times",
             fmt::format("averaged {} into an earlier one of the same time and GPU, first on line {}",
                         counted(repeats_, "row"), first_repeat_));
  }
  if (longest_turn_) {
    job.note(job.start, "gpus-counted",
             fmt::format("the rows' times suggest {} GPUs; --gpus overrides that", *gpus_in_turn_));
  }
  if (clock_.lacks_date() || (origin_ && !has_date_))
    job.note(job.start, "no-date", "the log has no date, so 2000-01-01 stands in");
  return parts;
}

}  // namespace gpuyard
