#include "model/marks.h"

namespace gpuyard {

void add_mark(std::vector<Mark>& marks, Mark mark) {
  if (marks.size() >= kMostMarks) {
    // At the mean spacing, a mark would be kept only to push out its like.
    const Duration spacing = (marks.back().time - marks.front().time) / static_cast<int>(kMostMarks);
    if (mark.time - marks.back().time <= spacing) return;
    const auto gap_before = [&](std::size_t place) { return marks[place].time - marks[place - 1].time; };
    std::size_t crowded = 1;
    for (std::size_t place = 2; place < marks.size(); ++place) {
      if (gap_before(place) < gap_before(crowded)) crowded = place;
    }
    marks.erase(marks.begin() + static_cast<std::ptrdiff_t>(crowded));
  }
  const auto place = std::ranges::upper_bound(marks, mark.time, {}, &Mark::time);
  marks.insert(place, std::move(mark));
}

}  // namespace gpuyard
