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

std::optional<std::size_t> period_of_cards(const Layout& settled, const Survey& survey) {
  for (std::size_t at = 0; at < settled.columns.size(); ++at) {
    const LogColumn& column = settled.columns[at];
    const bool is_of_card =
        column.role == Role::kName || (column.role == Role::kReading && column.channel == Channel::kGpuMemoryLimit);
    if (const auto period = survey.columns[at].period(); period && is_of_card) return period;
  }
  return std::nullopt;
}

TimeUnit time_unit_of(const Layout& layout) {
  const auto place = layout.place(Role::kTime);
  return (place ? time_unit_named(layout.columns[*place].unit) : std::nullopt).value_or(TimeUnit{});
}

}  // namespace

RowSorter::RowSorter(const Layout& layout, const LogFacts& facts, const Survey& survey, const Layout& settled)
    : facts_(facts),
      first_layout_(layout),
      settled_(settled),
      has_date_lines_(survey.has_date_lines && !layout.has(Role::kTime)),
      gpus_in_turn_(facts.gpus),
      clock_(time_unit_of(layout), facts.date_order) {
  for (const Role role : {Role::kOtherId, Role::kUuid, Role::kGpu}) {
    if (layout.has(role)) gpu_key_ = role;
  }
  takes_turns_ =
      !gpu_key_ && std::ranges::any_of(layout.channels, [](Channel channel) { return info(channel).of_gpu; });
  if (takes_turns_ && !gpus_in_turn_ && !layout.has(Role::kTime)) {
    gpus_in_turn_ = survey.rows_in_a_round();
    if (gpus_in_turn_ > 1U) counted_by_ = has_date_lines_ ? "the rows under each date" : "the rows under each header";
  }
  if (takes_turns_ && !gpus_in_turn_ && !layout.has(Role::kNode)) cards_in_turn_ = period_of_cards(settled, survey);
  if (!layout.has(Role::kTime)) count_gpus_by_their_cards();
  if (!layout.has(Role::kTime) && !has_date_lines_ && !facts.interval) {
    refuse("it has no times, in a column or on date lines: say how far apart the samples are, as in --interval 1s{}",
           takes_turns_ && !gpus_in_turn_ ? ", and of how many GPUs if several, as in --gpus 4" : "");
  }
  if (!gpus_in_turn_ && (!layout.has(Role::kTime) || layout.has(Role::kNode))) gpus_in_turn_ = 1;
}

void RowSorter::check(const Layout& layout) const {
  const auto differs = [&](Role role) { return layout.has(role) != first_layout_.has(role); };
  if (layout.channels != first_layout_.channels ||
      std::ranges::any_of(std::array{Role::kTime, Role::kDuration, Role::kGpu, Role::kUuid, Role::kOtherId}, differs))
    refuse("this header has other columns than the one before: split the file here");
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
  LoggedDevice& device = node.devices.emplace_back(
      LoggedDevice{.key = std::string{key}, .track = Track{first_layout_.channels, facts_.interval}});
  if (key.empty()) return device;
  if (std::cmp_equal(gpus, kMostLogGpusOnANode) || ++gpu_count_ > kMostLogGpus) {
    refuse("{} is one GPU more than the limit of {} on a node and {} in all", quote(key), kMostLogGpusOnANode,
           kMostLogGpus);
  }
  const auto index = gpu_key_ == Role::kOtherId ? std::nullopt : index_in(key);
  JobGpu& gpu = device.gpu.emplace(
      JobGpu{.uuid = index ? "" : name_in(key),
             .name = std::cmp_less(gpus, first_names_.size()) ? first_names_[static_cast<std::size_t>(gpus)] : "",
             .index = index.value_or(static_cast<int>(gpus))});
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

/// False for a row that comes before the first date line.
bool RowSorter::take_time(const RowCells& cells, const DateLine& date_line) {
  if (cells.layout.has(Role::kTime)) {
    if (!entry_.time) shows_seconds_ = std::ranges::count(cells[Role::kTime], ':') != 1;
    entry_.time = clock_.read(cells[Role::kDate], cells[Role::kTime], entry_.line);
  } else if (has_date_lines_) {
    if (!date_line.time.of_day) return false;
    if (std::exchange(entry_.date_line, date_line.number) == date_line.number) return true;
    entry_.time = clock_.read(date_line.time, date_line.number);
    // Where each row has a date before it, the dates begin no round.
    if (date_line.number != entry_.line) restart();
  } else if (!origin_) {
    origin_ = cells.layout.has(Role::kDate) ? clock_.read(cells[Role::kDate], "", entry_.line) : unknown_day();
  }
  return true;
}

void RowSorter::leave_out_undated(std::size_t line) {
  if (undated_++ == 0) first_undated_ = line;
}

void RowSorter::add(const Layout& layout, std::span<const std::string_view> all, std::size_t line,
                    const DateLine& date_line) {
  const RowCells cells{layout, all};
  entry_.line = line;
  ++rows_;
  if (!take_time(cells, date_line)) return leave_out_undated(line);
  if (const auto place = layout.place(Role::kDuration)) {
    const auto seconds = values_.plain_number(layout, *place, all[*place]);
    entry_.duration = seconds ? std::optional{from_seconds(*seconds)} : std::nullopt;
  }
  values_.read(layout, all, line, entry_.sample);
  const std::string_view kind = cells[Role::kKind];
  values_.drop_far_over(entry_.sample, facts_, line, !kind.empty() && kind != name_of(JobKind::kFile));
  LoggedNode& node = node_of(cells);
  if (!takes_turns_) return record(device_of(node, gpu_key_ ? cells[*gpu_key_] : "", &cells), entry_);
  if (node.devices.empty() && uncounted_.empty()) first_names_.clear();
  if (first_names_.size() < kMostLogGpusOnANode) first_names_.push_back(name_in(cells[Role::kName]));
  if (gpus_in_turn_) return add_in_turn(node, entry_);
  uncounted_.push_back(entry_);
  if (uncounted_.size() > 3 * kMostLogGpusOnANode) count_gpus_by_their_times();
}

void RowSorter::count_gpus_by_their_cards() {
  if (!cards_in_turn_) return;
  gpus_in_turn_ = cards_in_turn_;
  counted_by_ = "the names or sizes of the cards";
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
  if (longest_turn_) counted_by_ = "the rows' times";
  if (!longest_turn_) count_gpus_by_their_cards();
  const auto close = std::ranges::count_if(waits, [](Duration wait) { return wait < 50ms; });
  const bool is_even =
      !waits.empty() && std::ranges::min(waits) > 0s && std::ranges::max(waits) < 3 * std::ranges::min(waits);
  // Times in whole minutes put many samples of one GPU side by side.
  if (longest_turn_ ? !shows_seconds_ : !cards_in_turn_ && 3 * close > std::ssize(waits) && !is_even) {
    refuse(
        "rows share their times, and no column tells their GPUs apart: say how many take turns, as in --gpus 4, "
        "or --gpus 1");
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
  if (std::exchange(device.date_line, entry.date_line) != entry.date_line) device.rows = 0;
  WallTime time = entry.time ? *entry.time + device.clock_shift : *origin_;
  if (!first_layout_.has(Role::kTime)) {
    if (device.rows > 0 && !facts_.interval) return leave_out_undated(entry.line);
    time += device.rows++ * facts_.interval.value_or(0s);
  }
  if (device.latest && entry.time) {
    const Duration correction = clock_.correction(*device.latest, time);
    device.clock_shift += correction;
    time += correction;
    if (time < *device.latest - kClockStep) {
      refuse(
          "line {}: the time goes back by {}. If a clock was set or logs were joined, split the file here; or else "
          "sort the rows from oldest to newest, or name the node or gpu column that tells them apart",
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

void RowSorter::refuse_if_misread() const {
  // A few have lost their date line to damage, or the loop prints it after them.
  if (undated_ == rows_ || (undated_ > gpu_count_ && 10 * undated_ > rows_)) {
    refuse(
        "line {}: this row has no date line of its own, as {} of {} have none: say how far apart the samples are, "
        "as in --interval 1s{}",
        first_undated_, undated_, rows_,
        takes_turns_ && !facts_.gpus ? ", and of how many GPUs if several, as in --gpus 4" : "");
  }

  std::size_t devices = 0;
  for (const LoggedNode& node : nodes_) devices += node.devices.size();
  constexpr std::size_t kMostRowsInAMoment = 10;
  if (const auto time = settled_.place(Role::kTime);
      time && repeats_ >= kMostRowsInAMoment && repeats_ + devices == rows_) {
    refuse("line {}: every row has the same time. Say how far apart they are, as in {} --interval 1s", first_repeat_,
           settled_.flag_with_name(*time, "-"));
  }
  if (values_.has_load_of_shares()) {
    std::vector<LogColumn> columns = settled_.columns;
    for (LogColumn& column : columns) {
      if (column.is_load()) column.set_unit("0-1");
    }
    refuse("its load never passes 1, so it seems to be a share and no percentage: give {}", columns_flag(columns));
  }
}

std::optional<std::string> RowSorter::remark() const {
  if (undated_ == 0) return std::nullopt;
  return fmt::format("left out {} for lack of a date line, first on line {}", counted(undated_, "row"), first_undated_);
}

std::vector<JobPart> RowSorter::finish() {
  if (!uncounted_.empty()) count_gpus_by_their_times();
  refuse_if_misread();
  const std::vector<std::string> strays = values_.strays();
  std::vector<JobPart> parts = assemble(std::move(nodes_), facts_, clock_.final_shift());
  Job& job = parts.front().job;
  for (const std::string& text : strays) job.note(job.start, "impossible-values", text);
  for (const auto& [text, is_most] : values_.far_over())
    job.note(job.start, is_most ? kUntrustedEvent : "impossible-values", text);
  if (repeats_ > 0) {
    job.note(job.start, "repeated-times",
             fmt::format("averaged {} into an earlier one of the same time and GPU, first on line {}",
                         counted(repeats_, "row"), first_repeat_));
  }
  if (!counted_by_.empty()) {
    job.note(job.start, "gpus-counted",
             fmt::format("{} suggest {} GPUs; --gpus overrides that", counted_by_, *gpus_in_turn_));
  }
  if (clock_.lacks_date() || (origin_ && !first_layout_.has(Role::kDate)))
    job.note(job.start, "no-date", "the log has no date, so 2000-01-01 stands in");
  if (clock_.lacks_year()) job.note(job.start, "no-date", "the log has no year, so 2000 stands in");
  return parts;
}

}  // namespace gpuyard
