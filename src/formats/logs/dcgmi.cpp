#include "formats/logs/dcgmi.h"

#include <algorithm>

#include "base/text.h"

namespace gpuyard {

void DcgmiReader::take(const LogLine& line) {
  split_cells(line.text, ' ', words_);
  const auto entity =
      std::ranges::find_if(words_, [](std::string_view word) { return word == "#Entity" || word == "Entity"; });
  if (entity != words_.end()) {
    if (!line.may_lack_end && line.text.find('#') != std::string_view::npos)
      take_header({entity, words_.end()}, line.number);
    return;
  }
  const auto kind = std::ranges::find(words_, kind_);
  if (words_.end() - kind > 1 && to_number<std::uint16_t>(kind[1]) && !names_.empty())
    return take_row(static_cast<std::size_t>(kind - words_.begin()), line);
  if (!line.may_lack_end && !line.text.starts_with("GPU")) sink_.date_if_any(line.text, line.number);
}

void DcgmiReader::take_header(std::span<std::string_view> names, std::size_t line) {
  if (std::ranges::equal(names, names_)) return;
  if (names.size() > kMostLogColumns) refuse("has {} columns; the limit is {}", names.size(), kMostLogColumns);
  names_.assign(names.begin(), names.end());
  std::vector<LogColumn> named;
  for (const std::string_view name : names) named.push_back(column_named(name == "POWER" ? "power.draw" : name));
  const Layout layout{std::move(named), ' ', line};
  name_place_ = layout.place(Role::kName);
  sink_.begin(layout);
}

void DcgmiReader::take_row(std::size_t first, const LogLine& line) {
  // dcgmi prints no times, so people put a date before each line.
  if (first > 0) sink_.date_if_any({line.text.begin(), words_[first].begin()}, line.number);
  words_.erase(words_.begin(), words_.begin() + static_cast<std::ptrdiff_t>(first) + 1);
  if (name_place_ && words_.size() > names_.size()) {
    const auto name = words_.begin() + static_cast<std::ptrdiff_t>(*name_place_);
    const auto last = name + std::ssize(words_) - std::ssize(names_);
    *name = {name->begin(), last->end()};
    words_.erase(name + 1, last + 1);
  }
  std::ranges::replace(words_, std::string_view{"N/W"}, std::string_view{});
  // Its cells are padded, so a row without its line break is whole if it is as long as the one before.
  if (words_.size() == names_.size() && (!line.may_lack_end || line.text.size() >= row_size_)) {
    row_size_ = line.text.size();
    return sink_.add(words_, line.number);
  }
  if (left_out_++ == 0) first_left_out_ = line.number;
}

std::vector<std::string> DcgmiReader::finish() {
  std::vector<std::string> remarks;
  if (kind_ != "GPU") remarks.emplace_back("took each MIG instance for a GPU, under the number that DCGM gives it");
  if (left_out_ > 0) {
    remarks.push_back(fmt::format("left out {} cut short or of another length than the header, first line {}",
                                  counted(left_out_, "row"), first_left_out_));
  }
  return remarks;
}

}  // namespace gpuyard
