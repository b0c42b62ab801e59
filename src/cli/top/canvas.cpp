#include "cli/top/canvas.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>
#include <cwchar>
#include <utility>

#include "base/text.h"

namespace gpuyard::top {
namespace {

constexpr auto kStandIns = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"─", "-"}, {"│", "|"}, {"╭", "+"}, {"╮", "+"}, {"╰", "+"}, {"╯", "+"}, {"■", "#"}, {"·", "."},
     {"▁", "_"}, {"▂", "."}, {"▃", "-"}, {"▄", "-"}, {"▅", "="}, {"▆", "="}, {"▇", "#"}, {"█", "#"},
     {"…", "~"}, {"°", " "}, {"✓", "+"}, {"•", "-"}, {"▲", "!"}, {"✗", "X"}, {"↑", "^"}, {"↓", "v"}});

std::string_view stand_in_for(std::string_view glyph) {
  const auto* const found = std::ranges::find(kStandIns, glyph, [](const auto& pair) { return pair.first; });
  return found == kStandIns.end() ? "?" : found->second;
}

struct Glyph {
  std::string bytes;
  int width = 1;
  Style style;
};

/// Terminals disagree on what joiners, variation selectors and other invisible codes do to a width.
bool is_invisible(char32_t code) {
  return (code >= 0x200b && code <= 0x206f) || (code >= 0xfe00 && code <= 0xfeff) || code >= 0xe0000;
}

std::vector<Glyph> glyphs_of(const Text& text) {
  std::vector<Glyph> glyphs;
  for (const Span& span : text) {
    const std::string safe = printable(span.text);
    for (auto next = safe.begin(); next != safe.end();) {
      const auto first = next;
      const char32_t code = boost::locale::utf::utf_traits<char>::decode_valid(next);
      const int width = ::wcwidth(static_cast<wchar_t>(code));
      const std::string bytes{first, next};
      if (width != 0) {
        glyphs.push_back({width > 0 ? bytes : std::string{stand_in_for(bytes)}, std::max(width, 1), span.style});
      } else if (!glyphs.empty() && !is_invisible(code)) {
        glyphs.back().bytes += bytes;
      }
    }
  }
  return glyphs;
}

int total_width(std::span<const Glyph> glyphs) {
  int width = 0;
  for (const Glyph& glyph : glyphs) width += glyph.width;
  return width;
}

std::string escape_for(Style style) {
  return fmt::format("\x1b[0{}{}{}{}m", style.bold ? ";1" : "", style.faint ? ";2" : "", style.reverse ? ";7" : "",
                     style.ink == Ink::kPlain ? "" : fmt::format(";{}", static_cast<int>(style.ink)));
}

Text spaced(const Text& text) { return total_width(glyphs_of(text)) == 0 ? Text{} : Text{{" "}} + text + Text{{" "}}; }

}  // namespace

Text operator+(Text left, const Text& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

int width_of(const Text& text) { return total_width(glyphs_of(text)); }

std::vector<Text> wrapped(const Text& text, int width) {
  const std::vector<Glyph> glyphs = glyphs_of(text);
  std::vector<Text> lines;
  for (auto first = glyphs.begin(); first != glyphs.end();) {
    auto last = first + 1;
    auto space = first;
    for (int used = first->width; last != glyphs.end(); ++last) {
      // What can be pasted has a style of its own, and is kept on one line if it can be.
      if (last->bytes == " " && (last->style.ink == Ink::kPlain || space == first)) space = last;
      used += last->width;
      if (used > width) break;
    }
    if (last != glyphs.end() && space != first) last = space;
    Text& line = lines.emplace_back();
    for (; first != last; ++first) line.push_back({first->bytes, first->style});
    if (first != glyphs.end() && first->bytes == " ") ++first;
  }
  return lines;
}

std::string repeated(std::string_view glyph, int count) {
  std::string text;
  for (; count > 0; --count) text += glyph;
  return text;
}

Canvas::Canvas(int width, int height)
    : width_(std::max(width, 0)), rows_(std::max(height, 0), std::vector<Cell>(width_)) {}

Canvas::Cell* Canvas::cell(int x, int y) {
  return x >= 0 && x < width_ && y >= 0 && y < std::ssize(rows_) ? &rows_[y][x] : nullptr;
}

void Canvas::set(int x, int y, std::string glyph, Style style) {
  Cell* const here = cell(x, y);
  if (here == nullptr) return;
  // Half of a wide character cannot stay.
  if (here->glyph.empty()) *cell(x - 1, y) = {};
  if (Cell* const next = cell(x + 1, y); next != nullptr && next->glyph.empty()) *next = {};
  *here = {std::move(glyph), style};
}

void Canvas::put(int x, int y, int room, const Text& text) {
  const int end = std::min(x + room, width_);
  if (x < 0 || x >= end) return;
  const std::vector<Glyph> glyphs = glyphs_of(text);
  const bool is_cut = x + total_width(glyphs) > end;
  for (const Glyph& glyph : glyphs) {
    if (is_cut && x + glyph.width >= end) return set(x, y, "…", glyph.style);
    set(x, y, glyph.bytes, glyph.style);
    if (glyph.width == 2) set(x + 1, y, "", glyph.style);
    x += glyph.width;
  }
}

void Canvas::put_right(int x, int y, int room, const Text& text) {
  const int spare = std::max(room - width_of(text), 0);
  put(x + spare, y, room - spare, text);
}

void Canvas::put_ends(int x, int y, int room, const Text& left, const Text& right) {
  put(x, y, room, left);
  if (width_of(left) + 1 + width_of(right) <= room) put_right(x, y, room, right);
}

void Canvas::rule(int x, int y, int room, const Text& title, const Text& remark, Style style) {
  put(x, y, room, {{repeated("─", room), style}});
  put_ends(x + 1, y, room - 2, spaced(title), spaced(remark));
}

void Canvas::box(Area area, const Text& title, const Text& remark, Style style) {
  if (area.height < 2 || area.width < 2) return;
  const int right = area.x + area.width - 1;
  const int bottom = area.y + area.height - 1;
  rule(area.x + 1, area.y, area.width - 2, title, remark, style);
  rule(area.x + 1, bottom, area.width - 2, {}, {}, style);
  for (int y = area.y + 1; y < bottom; ++y) {
    set(area.x, y, "│", style);
    set(right, y, "│", style);
  }
  set(area.x, area.y, "╭", style);
  set(right, area.y, "╮", style);
  set(area.x, bottom, "╰", style);
  set(right, bottom, "╯", style);
}

void Canvas::highlight(int x, int y, int room) {
  for (int column = x; column < x + room; ++column) {
    if (Cell* const here = cell(column, y)) here->style = {.ink = Ink::kCyan, .reverse = true};
  }
}

std::vector<std::string> Canvas::lines(Look look) const {
  std::vector<std::string> lines;
  for (std::span<const Cell> row : rows_) {
    while (!row.empty() && row.back().glyph == " " && !(look.styles && row.back().style.reverse))
      row = row.first(row.size() - 1);
    std::string& line = lines.emplace_back();
    Style current;
    for (const Cell& here : row) {
      Style style = look.styles ? here.style : Style{};
      if (!look.colour) style.ink = Ink::kPlain;
      if (std::exchange(current, style) != style) line += escape_for(style);
      line += look.unicode || here.glyph.size() == 1 ? here.glyph : stand_in_for(here.glyph);
    }
    if (current != Style{}) line += escape_for({});
  }
  return lines;
}

}  // namespace gpuyard::top
