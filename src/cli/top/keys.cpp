#include "cli/top/view.h"

namespace gpuyard::top {
namespace {

constexpr auto kKeys = std::to_array<Named<Key>>(
    {{Key::kUp, "\033[A"},   {Key::kUp, "\033OA"},   {Key::kUp, "k"},           {Key::kDown, "\033[B"},
     {Key::kDown, "\033OB"}, {Key::kDown, "j"},      {Key::kPageUp, "\033[5~"}, {Key::kPageDown, "\033[6~"},
     {Key::kHome, "\033[H"}, {Key::kHome, "\033OH"}, {Key::kHome, "\033[1~"},   {Key::kHome, "\033[7~"},
     {Key::kEnd, "\033[F"},  {Key::kEnd, "\033OF"},  {Key::kEnd, "\033[4~"},    {Key::kEnd, "\033[8~"},
     {Key::kEnter, "\r"},    {Key::kEnter, "\n"},    {Key::kEscape, "\033"},    {Key::kGpus, "g"},
     {Key::kSort, "s"},      {Key::kLonger, "+"},    {Key::kLonger, "="},       {Key::kShorter, "-"},
     {Key::kCancel, "c"},    {Key::kYes, "y"},       {Key::kYes, "Y"},          {Key::kNo, "n"},
     {Key::kNo, "N"},        {Key::kQuit, "q"},      {Key::kQuit, "Q"}});

std::size_t first_key_length(std::string_view bytes) {
  if (!bytes.starts_with("\033[") && !bytes.starts_with("\033O")) return 1;
  return std::min(bytes.find_first_not_of("0123456789;<?", 2), bytes.size() - 1) + 1;
}

View moved_by(View view, int lines, std::span<const Entry> entries) {
  const std::optional<int> place = chosen_place(entries, view);
  if (view.page == View::Page::kJob && place) {
    view.scrolled = std::max(view.scrolled + lines, 0);
  } else if (!entries.empty()) {
    view.page = View::Page::kOverview;
    view.chosen = entries[std::clamp(place.value_or(-1) + lines, 0, static_cast<int>(entries.size()) - 1)].key;
  }
  return view;
}

View asking_to_cancel(View view, std::span<const Entry> entries) {
  const std::optional<int> place = chosen_place(entries, view);
  if (!place || view.page == View::Page::kGpus) {
    view.remark = "Choose a job first, with the arrow keys.";
  } else if (const RunningJob& job = entries[*place].job; job.id.empty()) {
    view.remark = "That is a process without a booking, not a job.";
  } else {
    view.to_cancel = view.chosen;
    view.remark = fmt::format("Cancel job {} ({})? y or n", job.id, job.name);
  }
  return view;
}

}  // namespace

std::vector<Key> keys_in(std::string_view bytes) {
  std::vector<Key> keys;
  while (!bytes.empty()) {
    const std::string_view sent = bytes.substr(0, first_key_length(bytes));
    const auto* const known = std::ranges::find(kKeys, sent, &Named<Key>::name);
    if (known != kKeys.end()) keys.push_back(known->value);
    bytes.remove_prefix(sent.size());
  }
  return keys;
}

const Entry* confirmed_by(const View& view, Key key, std::span<const Entry> entries) {
  const auto asked = std::ranges::find_if(entries, [&](const Entry& entry) { return entry.key == view.to_cancel; });
  return key == Key::kYes && asked != entries.end() ? &*asked : nullptr;
}

View after_key(View view, Key key, std::span<const Entry> entries) {
  constexpr int kPage = 10;
  constexpr int kAll = 1'000'000;
  const auto toggle = [&](View::Page page) { view.page = view.page == page ? View::Page::kOverview : page; };
  view.remark.clear();
  // Whatever the key, it answers the question.
  if (std::exchange(view.to_cancel, std::nullopt)) return view;
  switch (key) {
    case Key::kUp:
      return moved_by(view, -1, entries);
    case Key::kDown:
      return moved_by(view, 1, entries);
    case Key::kPageUp:
      return moved_by(view, -kPage, entries);
    case Key::kPageDown:
      return moved_by(view, kPage, entries);
    case Key::kHome:
      return moved_by(view, -kAll, entries);
    case Key::kEnd:
      return moved_by(view, kAll, entries);
    case Key::kEnter:
      if (!chosen_place(entries, view)) return moved_by(view, 1, entries);
      view.scrolled = 0;
      toggle(View::Page::kJob);
      break;
    case Key::kEscape:
      if (std::exchange(view.page, View::Page::kOverview) == View::Page::kOverview) view.chosen.reset();
      break;
    case Key::kGpus:
      toggle(View::Page::kGpus);
      break;
    case Key::kSort:
      view.order = static_cast<Order>((raw(view.order) + 1) % (raw(Order::kByUser) + 1));
      break;
    case Key::kLonger:
      view.span = std::min<Duration>(view.span * 2, 8min);
      break;
    case Key::kShorter:
      view.span = std::max<Duration>(view.span / 2, 30s);
      break;
    case Key::kCancel:
      return asking_to_cancel(view, entries);
    case Key::kYes:
    case Key::kNo:
    case Key::kQuit:
      break;
  }
  return view;
}

}  // namespace gpuyard::top
