#include "cli/top/screen.h"

#include "base/text.h"
#include "cli/top/gpu_panel.h"
#include "cli/top/gpu_text.h"
#include "cli/top/job_panel.h"

namespace gpuyard::top {
namespace {

constexpr int kFewestDetailLines = 6;

template <class List>
int count_of(const List& list) {
  return static_cast<int>(list.size());
}

std::size_t gpu_count(const Machine& machine) { return machine.picture ? machine.picture->node.gpus.size() : 0; }

/// The top of the screen: for each machine a line about it, its trouble if any, and its GPUs.
class MachinesPart {
 public:
  MachinesPart(std::span<const Machine> machines, int width) : machines_(machines), width_(width) {
    std::size_t most = 0;
    for (const Machine& machine : machines) most = std::max(most, gpu_count(machine));
    layouts_ = gpu_layouts(width, most);
  }

  /// The richest within `height`, or else the densest.
  [[nodiscard]] GpuLayout layout_within(int height) const {
    const auto found = std::ranges::find_if(layouts_, [&](GpuLayout layout) { return height_of(layout) <= height; });
    return found == layouts_.end() ? layouts_.back() : *found;
  }

  [[nodiscard]] int height_of(GpuLayout layout) const {
    int height = 0;
    for (const Machine& machine : machines_)
      height += 1 + count_of(trouble(machine)) + layout.height(gpu_count(machine));
    return height;
  }

  void draw(Canvas& canvas, int height, GpuLayout layout, Duration span) const {
    const bool is_cut = height_of(layout) > height;
    int y = 0;
    for (const Machine& machine : machines_) {
      const int left = count_of(machines_) - static_cast<int>(&machine - machines_.data());
      if (y >= height) return;
      if (y > 0 && y == height - 1 && left > 1)
        return canvas.put(1, y, width_, {{"and " + counted(left, "more machine"), kFaint}});
      // Where room is short, each machine's own line comes before another's GPUs.
      const int end = is_cut ? std::max(y + 1, height - (left - 1)) : height;
      draw_heading(canvas, y++, machine);
      for (const Text& line : trouble(machine)) {
        if (y < end) canvas.put(1, y++, width_, line);
      }
      const int rows = std::min(layout.height(gpu_count(machine)), end - y);
      if (machine.picture) draw_gpus(canvas, {0, y, width_, rows}, *machine.picture, layout, span);
      y += rows;
    }
  }

 private:
  [[nodiscard]] std::vector<Text> trouble(const Machine& machine) const {
    std::vector<Text> lines = wrapped(machine_trouble(machine), width_ - 1);
    lines.resize(std::min<std::size_t>(lines.size(), machines_.size() == 1 ? 3 : 1));
    return lines;
  }

  void draw_heading(Canvas& canvas, int y, const Machine& machine) const {
    Text title = machine_title(machine);
    // A long name must not push out what follows it.
    const int marks = width_of({title.begin() + 1, title.end()});
    const int name_width = std::min(width_of({title.front()}), std::max(width_ - 1 - marks, 0));
    canvas.put(1, y, name_width, {title.front()});
    title.erase(title.begin());
    Text right;
    if (machine.picture) {
      title = title + Text{{"  "}} + machine_summary(*machine.picture, width_ >= 100 ? Length::kFull : Length::kBrief);
      const WallTime time = machine.picture->node.time;
      right = {{fmt::format("{}:{:02} ", local_time_text(time), epoch_second(time) % 60),
                machine.overdue ? kAlarm : kFaint}};
    }
    if (width_of(title) > width_ - 1 - name_width) title.resize(marks > 0 ? 1 : 0);
    if (machine.overdue) title.push_back({fmt::format("  {} old", short_duration(*machine.overdue)), kAlarm});
    if (machine.error && !machine.overdue) title.push_back({"  no answer", kAlarm});
    canvas.put_ends(1 + name_width, y, width_ - 1 - name_width, title, right);
  }

  std::span<const Machine> machines_;
  int width_;
  std::vector<GpuLayout> layouts_;
};

/// The reservations come first, since a long queue would push them off the screen.
std::vector<Text> queue_panel_lines(std::span<const Machine> machines) {
  std::vector<Text> lines = reservation_lines(machines);
  std::ranges::move(queue_lines(machines), std::back_inserter(lines));
  return lines;
}

void draw_queue(Canvas& canvas, Area area, std::span<const Machine> machines, std::span<const Text> lines) {
  if (area.height < 3) return;
  std::size_t waiting = 0;
  std::size_t reservations = 0;
  for (const Machine& machine : machines) {
    if (!machine.picture) continue;
    for (const QueueEntry& waiter : machine.picture->queue) waiting += waiter.tasks;
    reservations += machine.picture->node.reservations.size();
  }
  const std::string reserved = reservations > 0 ? ", " + counted(reservations, "reservation") : "";
  canvas.box(area, {{"Queue", kAccent}, {fmt::format(" {} waiting{}", waiting, reserved)}}, {});
  for (int row = 0; row < area.height - 2; ++row) canvas.put(2, area.y + 1 + row, area.width - 4, lines[row]);
}

std::vector<Text> details_at(const Entry& entry, int width) { return entry_details(entry, width - 2); }

/// It has no sides, so that its text can be copied with the mouse.
void draw_details(Canvas& canvas, Area area, const Entry& entry, int scrolled) {
  if (area.height <= 0) return;
  const std::vector<Text> lines = details_at(entry, area.width);
  const int shown = std::clamp(count_of(lines) - scrolled, 0, area.height - 1);
  const int below = count_of(lines) - scrolled - shown;
  canvas.rule(0, area.y, area.width, entry_title(entry), {{below > 0 ? counted(below, "more line") : "", kCaution}},
              {Ink::kCyan});
  for (int row = 0; row < shown; ++row) canvas.put(1, area.y + 1 + row, area.width - 1, lines[scrolled + row]);
}

void draw_key_hints(Canvas& canvas, int y, View::Page page, bool has_choice) {
  std::vector<std::pair<std::string, std::string>> hints{{"q", "quit"}};
  if (page != View::Page::kGpus) hints.emplace_back("↑↓", page == View::Page::kJob ? "scroll" : "choose a job");
  if (page == View::Page::kOverview && has_choice) hints.emplace_back("Enter", "read all");
  if (page != View::Page::kGpus && has_choice) hints.emplace_back("c", "cancel");
  if (page != View::Page::kOverview || has_choice) hints.emplace_back("Esc", "back");
  if (page == View::Page::kOverview) hints.insert(hints.end(), {{"s", "sort"}, {"g", "GPUs only"}});
  if (page != View::Page::kJob) hints.emplace_back("+-", "history");
  Text text;
  for (const auto& [key, meaning] : hints) {
    const Text longer = text + Text{{text.empty() ? " " : "  "}, {key, kAccent}, {" " + meaning, kFaint}};
    if (width_of(longer) > canvas.width()) break;
    text = longer;
  }
  canvas.put_ends(0, y, canvas.width(), text, {{"gpuyard top ", kFaint}});
}

int body_height(Size size) { return size.height >= 8 ? size.height - 1 : size.height; }

bool has_pictures(std::span<const Machine> machines) {
  return std::ranges::any_of(machines, [](const Machine& machine) { return machine.picture.has_value(); });
}

void draw_overview(Canvas& canvas, int height, std::span<const Machine> machines, std::span<const Entry> entries,
                   const View& view) {
  const int width = canvas.width();
  const MachinesPart top{machines, width};
  const std::optional<int> chosen = chosen_place(entries, view);
  const std::vector<Text> queue = queue_panel_lines(machines);
  const int least_top = std::min(top.height_of(top.layout_within(0)), std::max(height / 2, 2));

  // Details and the queue come first, the jobs claim up to two fifths, and the GPUs do their best with the rest.
  const int details_wanted = chosen ? std::max(1 + count_of(details_at(entries[*chosen], width)), height / 4) : 0;
  int details = std::clamp(std::min(details_wanted, height * 2 / 5), 0, std::max(height - least_top - 1, 0));
  int rest = height - details;
  int queue_height = queue.empty() ? 0 : 2 + std::min(count_of(queue), std::max(rest / 10, 1));
  if (rest - queue_height < least_top + kTableFrame + 2) queue_height = 0;
  rest -= queue_height;
  const int jobs_wanted = kTableFrame + std::max(count_of(entries), 1);
  GpuLayout layout = top.layout_within(rest - std::min(jobs_wanted, std::max(rest * 2 / 5, kTableFrame + 2)));
  if (layout.form == GpuLayout::Form::kChips) layout = top.layout_within(rest - std::min(jobs_wanted, kTableFrame + 3));
  const int top_height = std::min({top.height_of(layout), std::max(least_top, rest - kTableFrame - 1), rest});
  if (queue_height > 0) {
    const int more = std::clamp(rest - top_height - jobs_wanted, 0, count_of(queue) + 2 - queue_height);
    queue_height += more;
    rest -= more;
  }

  // With no job chosen, room that is left over goes to the one with the worst finding.
  const Entry* detailed = chosen ? &entries[*chosen] : nullptr;
  if (const int spare = rest - top_height - jobs_wanted; !chosen && !entries.empty() && spare >= kFewestDetailLines) {
    detailed = &*std::ranges::max_element(entries, {}, &Entry::concern);
    details = spare;
    rest -= details;
  }

  top.draw(canvas, top_height, layout, view.span);
  if (has_pictures(machines))
    draw_jobs(canvas, {0, top_height, width, rest - top_height}, entries, view, machines.size() > 1);
  draw_queue(canvas, {0, rest, width, queue_height}, machines, queue);
  if (detailed != nullptr) draw_details(canvas, {0, height - details, width, details}, *detailed, 0);
}

/// Above a job's page stands its machine's line, which says if the picture is old or simulated.
constexpr int kAboveJobPage = 1;

}  // namespace

Canvas draw_screen(std::span<const Machine> machines, const View& view, Size size) {
  Canvas canvas{size.width, size.height};
  const int height = body_height(size);
  const std::vector<Entry> entries = entries_of(machines, view.order);
  const std::optional<int> chosen = chosen_place(entries, view);
  const View::Page page = view.page == View::Page::kJob && !chosen ? View::Page::kOverview : view.page;
  if (page == View::Page::kJob) {
    const MachinesPart top{{entries[*chosen].machine, 1}, size.width};
    top.draw(canvas, kAboveJobPage, top.layout_within(0), view.span);
    draw_details(canvas, {0, kAboveJobPage, size.width, height - kAboveJobPage}, entries[*chosen], view.scrolled);
  } else if (page == View::Page::kGpus) {
    const MachinesPart top{machines, size.width};
    top.draw(canvas, height, top.layout_within(height), view.span);
  } else {
    draw_overview(canvas, height, machines, entries, view);
  }
  if (view.remark.empty()) {
    draw_key_hints(canvas, height, page, chosen.has_value());
  } else {
    // A screen with no line for the keys must show the question too.
    canvas.put(0, size.height - 1, size.width, {{fmt::format(" {:{}}", printable(view.remark), size.width), kCaution}});
  }
  return canvas;
}

Canvas draw_printout(std::span<const Machine> machines, int width) {
  const View view;
  const MachinesPart top{machines, width};
  const GpuLayout layout{GpuLayout::Form::kRows};
  const std::vector<Entry> entries = entries_of(machines, view.order);
  const std::vector<Text> queue = queue_panel_lines(machines);
  const int top_height = top.height_of(layout);
  const int jobs_height = has_pictures(machines) ? kTableFrame + std::max(count_of(entries), 1) : 0;
  const int queue_height = queue.empty() ? 0 : 2 + count_of(queue);
  Canvas canvas{width, top_height + jobs_height + queue_height};
  top.draw(canvas, top_height, layout, view.span);
  draw_jobs(canvas, {0, top_height, width, jobs_height}, entries, view, machines.size() > 1);
  draw_queue(canvas, {0, top_height + jobs_height, width, queue_height}, machines, queue);
  return canvas;
}

View within_bounds(View view, std::span<const Machine> machines, Size size) {
  const std::vector<Entry> entries = entries_of(machines, view.order);
  const std::optional<int> chosen = chosen_place(entries, view);
  const int lines = chosen ? count_of(details_at(entries[*chosen], size.width)) : 0;
  view.scrolled = std::min(view.scrolled, std::max(lines - (body_height(size) - kAboveJobPage - 1), 0));
  return view;
}

}  // namespace gpuyard::top
