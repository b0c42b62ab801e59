#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gpuyard::top {

/// ANSI's numbers, so that the terminal's own theme chooses the shades.
enum class Ink : std::uint8_t { kPlain = 0, kRed = 31, kGreen, kYellow, kBlue, kMagenta, kCyan };

struct Style {
  Ink ink = Ink::kPlain;
  bool bold = false;
  bool faint = false;
  bool reverse = false;
  bool operator==(const Style&) const = default;
};

constexpr Style kFaint{.faint = true};
constexpr Style kBold{.bold = true};
constexpr Style kAlarm{.ink = Ink::kRed, .bold = true};
constexpr Style kCaution{.ink = Ink::kYellow};
constexpr Style kAccent{.ink = Ink::kCyan, .bold = true};

/// Any bytes: what is not printable is spelled out when drawn.
struct Span {
  std::string text;
  Style style;
};
using Text = std::vector<Span>;

Text operator+(Text left, const Text& right);
/// In columns, by the calling thread's locale.
int width_of(const Text& text);
/// Breaks at spaces, and inside a word only if that is longer than a line.
std::vector<Text> wrapped(const Text& text, int width);

struct Area {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;
};

/// What the output can show.
struct Look {
  bool styles = true;  // Without them, the output has no escape codes at all.
  bool colour = true;
  bool unicode = true;
};

/// A grid of characters. Whatever falls outside it is left out.
class Canvas {
 public:
  Canvas(int width, int height);

  /// Text that is longer than `room` ends in an ellipsis.
  void put(int x, int y, int room, const Text& text);
  void put_right(int x, int y, int room, const Text& text);
  /// `right` is left out where both do not fit.
  void put_ends(int x, int y, int room, const Text& left, const Text& right);
  /// A line with a title at its left and a remark at its right.
  void rule(int x, int y, int room, const Text& title, const Text& remark, Style style = kFaint);
  void box(Area area, const Text& title, const Text& remark, Style style = kFaint);
  void highlight(int x, int y, int room);

  [[nodiscard]] int width() const { return width_; }
  /// Without trailing blanks. Each ends in the plain style.
  [[nodiscard]] std::vector<std::string> lines(Look look) const;

 private:
  struct Cell {
    std::string glyph = " ";  // Empty in the second column of a wide one.
    Style style;
  };

  Cell* cell(int x, int y);
  void set(int x, int y, std::string glyph, Style style);

  int width_;
  std::vector<std::vector<Cell>> rows_;
};

std::string repeated(std::string_view glyph, int count);

}  // namespace gpuyard::top
