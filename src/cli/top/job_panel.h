#pragma once

#include "cli/top/canvas.h"
#include "cli/top/view.h"

namespace gpuyard::top {

/// The lines that a table takes beside its rows: two borders and the headings.
constexpr int kTableFrame = 3;

/// Scrolls so that the chosen entry shows. An area too low for a frame gets bare rows.
void draw_jobs(Canvas& canvas, Area area, std::span<const Entry> entries, const View& view, bool with_hosts);

/// A line for each request that waits for GPUs.
std::vector<Text> queue_lines(std::span<const Machine> machines);
std::vector<Text> reservation_lines(std::span<const Machine> machines);

Text entry_title(const Entry& entry);
/// The job's link, and each finding with its evidence and advice.
std::vector<Text> entry_details(const Entry& entry, int width);

}  // namespace gpuyard::top
