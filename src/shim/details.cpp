#include "shim/details.h"

#include <algorithm>

#include "base/text.h"

// Both forms have a line for each value, and the same names but for spelling. So both are read as one outline, and
// whatever is not changed stays byte for byte.

namespace gpuyard::shim {
namespace {

struct Entry {
  std::string_view line;
  std::string key;         // As XML spells it: `fb_memory_usage`.
  std::string_view value;  // Within the line.
  std::size_t end = 0;     // The line after it and all that it holds.
  std::string shown;
};

using Outline = std::vector<Entry>;

Outline read_xml(std::string_view text) {
  Outline outline;
  std::vector<std::size_t> open;
  for (const std::string_view line : lines_of(text)) {
    Entry entry{.line = line, .end = outline.size() + 1, .shown = std::string{line}};
    const std::string_view tag = trim(line);
    if (tag.starts_with("</")) {
      if (!open.empty() && tag == fmt::format("</{}>", outline[open.back()].key)) {
        outline[open.back()].end = entry.end;
        open.pop_back();
      }
    } else if (tag.starts_with('<') && tag.ends_with('>') && !tag.starts_with("<?") && !tag.starts_with("<!")) {
      entry.key = tag.substr(1, tag.find_first_of(" />") - 1);
      const std::string_view rest = tag.substr(tag.find('>') + 1);
      entry.value = rest.substr(0, rest.rfind("</"));
      if (rest.empty() && !tag.ends_with("/>")) open.push_back(outline.size());
    }
    outline.push_back(std::move(entry));
  }
  return outline;
}

Outline read_indented(std::string_view text) {
  Outline outline;
  std::vector<std::pair<std::size_t, std::size_t>> open;  // Line number and indent.
  for (const std::string_view line : lines_of(text)) {
    const std::size_t indent = line.find_first_not_of(' ');
    const std::size_t colon = line.find(" : ");
    Entry entry{.line = line, .key = lower_case(trim(line.substr(0, colon))), .shown = std::string{line}};
    std::ranges::replace(entry.key, ' ', '_');
    if (line.starts_with("GPU ") && colon == std::string_view::npos) entry.key = "gpu";
    if (colon != std::string_view::npos) entry.value = trim(line.substr(colon + 3));
    while (!entry.key.empty() && !open.empty() && open.back().second >= indent) open.pop_back();
    if (!entry.key.empty()) open.emplace_back(outline.size(), indent);
    entry.end = outline.size() + 1;
    outline.push_back(std::move(entry));
    // A blank line belongs to the GPU before it, and to nothing within that.
    for (const auto& [holder, depth] : open) {
      if (depth == 0 || !outline.back().key.empty()) outline[holder].end = outline.size();
    }
  }
  return outline;
}

class DetailsRewriter {
 public:
  DetailsRewriter(std::string_view text, const View& view, const Shares& shares)
      : is_xml_(text.find("<nvidia_smi_log>") < text.find("NVSMI LOG")),
        outline_(is_xml_ ? read_xml(text) : read_indented(text)),
        view_(view),
        shares_(shares) {}

  std::string result() {
    std::vector<std::size_t> cards;
    for (std::size_t line = 0; line < outline_.size(); ++line) {
      if (outline_[line].key == "attached_gpus") set_value(line, std::to_string(view_.card_count));
      if (outline_[line].key != "gpu") continue;
      cards.push_back(line);
      line = outline_[line].end - 1;
    }
    for (std::size_t card = 0; card < cards.size(); ++card) rewrite(cards[card], {view_.card_at(card, cards.size())});
    std::string text;
    for (const Entry& entry : outline_) text += entry.shown;
    return text;
  }

 private:
  [[nodiscard]] std::vector<std::size_t> children(std::size_t parent) const {
    std::vector<std::size_t> found;
    for (std::size_t line = parent + 1; line < outline_[parent].end; line = outline_[line].end) found.push_back(line);
    return found;
  }

  [[nodiscard]] std::optional<int> number_in(std::size_t parent, std::string_view key) const {
    for (const std::size_t child : children(parent)) {
      if (outline_[child].key == key) return to_number<int>(outline_[child].value);
    }
    return std::nullopt;
  }

  void set_value(std::size_t line, const std::string& value) {
    Entry& entry = outline_[line];
    if (entry.value.empty()) return;
    entry.shown.replace(static_cast<std::size_t>(entry.value.data() - entry.line.data()), entry.value.size(), value);
  }

  void drop(std::size_t first, std::size_t end) {
    for (; first < end; ++first) outline_[first].shown.clear();
  }

  /// The section of a card or of a MIG instance.
  void rewrite(std::size_t section, Place place) {
    if (!view_.shows(place)) return drop(section, outline_[section].end);
    for (const std::size_t child : children(section)) {
      const std::string& key = outline_[child].key;
      if (key == "fb_memory_usage") rewrite_memory(child, place);
      if (key == "processes" || key == "accounted_processes") rewrite_processes(child);
      if (key == "mig_devices") rewrite(child, place);
      if (key == "mig_device") {
        if (const auto slot = number_in(child, "index")) rewrite(child, {place.index, slot});
      }
    }
  }

  void rewrite_memory(std::size_t section, Place place) {
    const auto share = shares_.find(place);
    if (share == shares_.end()) return;
    for (const std::size_t child : children(section)) {
      if (const auto figure = memory_figure(outline_[child].key))
        set_value(child, with_figure(outline_[child].value, share->second, *figure, "N/A"));
    }
  }

  void rewrite_processes(std::size_t section) {
    // In text, a process's instance IDs come before its PID, with nothing to group them.
    std::size_t first = section + 1;
    bool any_kept = false;
    for (const std::size_t child : children(section)) {
      const Entry& entry = outline_[child];
      if (entry.key != "process_id" && !entry.key.ends_with("process_info")) continue;
      const auto pid = is_xml_ ? number_in(child, "pid") : to_number<int>(entry.value);
      const bool kept = pid && view_.owns(Pid{*pid});
      if (!kept) drop(first, entry.end);
      any_kept |= kept;
      first = entry.end;
    }
    if (is_xml_ || any_kept || first == section + 1) return;
    const std::string_view heading = outline_[section].line;
    // The processes' own lines can have their colons in another column than the rest.
    const auto model = std::ranges::find_if(outline_, [](const Entry& entry) { return !entry.value.empty(); });
    const std::size_t width = model == outline_.end() ? 0 : model->line.find(" : ");
    outline_[section].shown = fmt::format("{:<{}} : None\n", heading.substr(0, heading.size() - 1), width);
  }

  bool is_xml_;
  Outline outline_;
  const View& view_;
  const Shares& shares_;
};

}  // namespace

std::string rewrite_details(std::string_view details, const View& view, const Shares& shares) {
  return DetailsRewriter{details, view, shares}.result();
}

}  // namespace gpuyard::shim
