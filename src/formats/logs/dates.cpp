#include "formats/logs/dates.h"

#include <algorithm>
#include <span>
#include <vector>

#include "base/text.h"
#include "formats/logs/lines.h"

namespace gpuyard {
namespace {

/// As `date` writes them in English, German, French, Spanish, Italian, Portuguese, Dutch and Russian.
constexpr std::array<std::string_view, 12> kMonthWords{
    " jan january januar janv janvier ene gen янв ",
    " feb february februar févr février fev фев ",
    " mar march mär märz mrz mars mrt мар ",
    " apr april avr avril abr апр ",
    " may mai mag mei мая ",
    " jun june juni juin giu июн ",
    " jul july juli juil juillet lug июл ",
    " aug august août ago авг ",
    " sep sept september septembre set сен ",
    " oct october okt oktober octobre ott out окт ",
    " nov november novembre ноя ",
    " dec december dez dezember déc décembre dic дек ",
};

/// In minutes. CST, CDT and IST each stand for several zones, and are taken for the reader's own.
constexpr auto kZoneWords = std::to_array<std::pair<std::string_view, int>>(
    {{"z", 0},      {"utc", 0},    {"gmt", 0},    {"wet", 0},    {"west", 60},  {"bst", 60},
     {"cet", 60},   {"cest", 120}, {"eet", 120},  {"eest", 180}, {"msk", 180},  {"hkt", 480},
     {"jst", 540},  {"kst", 540},  {"aest", 600}, {"aedt", 660}, {"nzst", 720}, {"nzdt", 780},
     {"est", -300}, {"edt", -240}, {"mst", -420}, {"mdt", -360}, {"pst", -480}, {"pdt", -420}});

/// Winter's and summer's names of the zones that `kZoneWords` cannot place.
constexpr auto kSeasonWords = std::to_array<std::pair<std::string_view, std::string_view>>({{"cst", "cdt"},
                                                                                            {"ast", "adt"},
                                                                                            {"ist", "idt"},
                                                                                            {"gmt", "ist"},
                                                                                            {"nst", "ndt"},
                                                                                            {"hst", "hdt"},
                                                                                            {"akst", "akdt"},
                                                                                            {"acst", "acdt"},
                                                                                            {"met", "mest"}});

/// A run of digits or of letters.
struct DatePiece {
  std::string_view gap;  // Before it.
  std::string_view text;
  bool is_used = false;

  [[nodiscard]] bool is_number() const { return starts_with_digit(text); }
  [[nodiscard]] std::size_t digits() const { return is_number() ? text.size() : 0; }
  [[nodiscard]] bool is_short() const { return digits() == 1 || digits() == 2; }
  [[nodiscard]] bool is_year() const { return digits() == 4 && value() >= 1970 && value() <= 2200; }
  [[nodiscard]] int value(std::size_t from = 0, std::size_t size = 9) const {
    return to_number<int>(text.substr(from, size)).value_or(0);
  }
  [[nodiscard]] int month() const {
    if (is_number() || text.size() < 3) return 0;
    const std::string word = " " + lower_case(text) + " ";
    const auto* found =
        std::ranges::find_if(kMonthWords, [&](std::string_view words) { return words.find(word) != words.npos; });
    return found == kMonthWords.end() ? 0 : static_cast<int>(found - kMonthWords.begin()) + 1;
  }
};

std::vector<DatePiece> date_pieces_of(std::string_view text) {
  const auto is_letter = [](char letter) { return (letter & 0x80) != 0 || std::isalpha(letter) != 0; };
  std::vector<DatePiece> pieces;
  for (std::size_t at = 0, gap = 0; at < text.size();) {
    const std::size_t first = at;
    while (at < text.size() && (is_digit(text[first]) ? is_digit(text[at]) : is_letter(text[at]))) ++at;
    if (at == first) {
      ++at;
      continue;
    }
    DatePiece piece{text.substr(gap, first - gap), text.substr(first, at - first)};
    gap = at;
    // 20260302090000, with or without its seconds and thousandths.
    if (const auto size = piece.digits(); (size == 12 || size == 14 || size == 17) && piece.text.starts_with("20")) {
      pieces.push_back({piece.gap, piece.text.substr(0, 8)});
      piece = {"", piece.text.substr(8)};
    }
    pieces.push_back(piece);
  }
  return pieces;
}

std::optional<std::chrono::sys_days> day_from(int year, int month, int day) {
  const auto found = std::chrono::year{year < 100 ? 2000 + year : year} / month / day;
  return found.ok() && found.year() >= 1970y ? std::optional{std::chrono::sys_days{found}} : std::nullopt;
}

ShownDate in_every_order(int year, int month, int day) {
  const auto found = day_from(year, month, day);
  return {found, found, found};
}

ShownDate date_of_three(const DatePiece& first, const DatePiece& second, const DatePiece& third) {
  const int one = first.value();
  const int two = second.value();
  const int three = third.value();
  if (first.is_year() && (second.is_short() || second.month() > 0) && third.is_short())
    return in_every_order(one, two + second.month(), three);
  const bool is_joined = second.gap == third.gap && (third.gap == "/" || third.gap == "-" || third.gap == ".");
  if (!third.is_year() && !(third.digits() == 2 && is_joined)) return {};
  if (first.month() > 0 && second.is_short()) return in_every_order(three, first.month(), two);
  if (first.is_short() && second.month() > 0) return in_every_order(three, second.month(), one);
  if (!first.is_short() || !second.is_short() || !is_joined) return {};
  const auto day_first = day_from(three, two, one);
  if (third.gap == "." && day_first) return {day_first, day_first, day_first};
  return {day_from(three, one, two), day_first, third.is_year() ? std::nullopt : day_from(one, two, three)};
}

/// Picks one time out of a text's pieces, and marks those that it used.
class TimeFinder {
 public:
  explicit TimeFinder(std::vector<DatePiece> pieces) : pieces_(std::move(pieces)) {}

  /// Whether a time of day starts here. With `is_loose`, also as in a file's name: 09-00-00 or 090000.
  [[nodiscard]] bool may_start_clock(std::size_t at, bool is_loose) const {
    if (is_loose && (piece(at).digits() == 4 || piece(at).digits() == 6 || piece(at).digits() == 9))
      return at > 0 && (piece(at - 1).digits() == 8 || (at > 1 && piece(at - 2).digits() == 8));
    const std::string_view mark = piece(at + 1).gap;
    if (!piece(at).is_short() || !piece(at + 1).is_short()) return false;
    if (mark == ":") return !(piece(at + 2).gap == ":" && piece(at + 3).gap == ":" && piece(at + 3).is_short());
    return is_loose && (mark == "-" || mark == "." || mark == "_") && piece(at + 2).gap == mark &&
           piece(at + 2).is_short();
  }

  std::optional<ShownTime> around_clock(std::size_t at, bool needs_date) && {
    const bool has_colon = piece(at + 1).gap == ":";
    next_ = at;
    if (!take_clock()) return std::nullopt;
    take_zone();
    if (needs_date && !take_date_before(at) && !(has_colon && take_date_at(next_))) return std::nullopt;
    return result();
  }

  std::optional<ShownTime> date_alone() && {
    return take_date_at(0) || take_date_before(pieces_.size()) ? std::optional{result()} : std::nullopt;
  }

 private:
  [[nodiscard]] const DatePiece& piece(std::size_t at) const {
    static const DatePiece none;
    return at < pieces_.size() ? pieces_[at] : none;
  }

  const DatePiece& take() {
    pieces_[next_].is_used = true;
    return pieces_[next_++];
  }

  bool take_clock() {
    const std::string before = next_ > 0 ? " " + std::string{piece(next_ - 1).text} + " " : "-";
    const DatePiece& first = take();
    const std::string_view mark = piece(next_).gap;
    int hour = first.value(0, 2);
    const int minute = first.is_short() ? take().value() : first.value(2, 2);
    int second = first.is_short() ? 0 : first.value(4, 2);
    Duration fraction = first.digits() == 9 ? first.value(6) * 1ms : 0ms;
    if (first.is_short() && piece(next_).gap == mark && piece(next_).is_short()) second = take().value();
    const bool has_seconds = first.digits() == 6 || &piece(next_ - 1) == &first + 2;
    const DatePiece& more = piece(next_);
    if (has_seconds && more.is_number() && more.gap.size() == 1 &&
        (more.gap == "." || (more.gap.find_first_of(",:-_") == 0 && more.digits() % 3 == 0))) {
      Duration digit = 1s;
      for (const char letter : take().text) fraction += (letter - '0') * (digit /= 10);
    }
    std::string half = lower_case(piece(next_).text);
    if ((half == "a" || half == "p") && piece(next_ + 1).gap == "." && lower_case(piece(next_ + 1).text) == "m") {
      take();
      half += 'm';
    }
    if (half == "am" || half == "pm") take();
    if (std::string_view{" 上午 午前 오전 "}.find(before) != std::string_view::npos) half = "am";
    if (std::string_view{" 下午 午後 오후 "}.find(before) != std::string_view::npos) half = "pm";
    if ((half == "am" || half == "pm") && hour <= 12) hour = hour % 12 + (half == "pm" ? 12 : 0);
    found_.of_day = hour * 1h + minute * 1min + second * 1s + fraction;
    return hour < 24 && minute < 60 && second <= 60;
  }

  void take_zone() {
    found_.zone_word = lower_case(piece(next_).text);
    if (const auto* zone = std::ranges::find(kZoneWords, found_.zone_word, &std::pair<std::string_view, int>::first);
        zone != kZoneWords.end()) {
      take();
      found_.zone = zone->second * 1min;
    }
    const DatePiece& offset = piece(next_);
    const std::string_view sign = trim(offset.gap);
    if ((sign != "+" && sign != "-") || offset.gap.ends_with(' ') || (!offset.is_short() && offset.digits() != 4) ||
        offset.value(0, 2) > 14)
      return;
    Duration size = take().value(0, 2) * 1h;
    if (offset.digits() == 4) size += offset.value(2) * 1min;
    if (offset.is_short() && piece(next_).gap == ":" && piece(next_).is_short()) size += take().value() * 1min;
    found_.zone = sign == "+" ? size : -size;
  }

  /// The places of up to three numbers or months from `at` on, past weekdays and the like.
  [[nodiscard]] std::vector<std::size_t> parts_from(std::size_t at, std::size_t step) const {
    std::vector<std::size_t> parts;
    for (std::size_t passed = 0; at < pieces_.size() && parts.size() < 3 && passed <= 4; at += step) {
      if (piece(at).is_number() || piece(at).month() > 0) {
        parts.push_back(at);
      } else {
        ++passed;
      }
    }
    return parts;
  }

  bool accept(ShownDate date, std::span<const std::size_t> parts) {
    if (date == ShownDate{}) return false;
    for (const std::size_t at : parts) pieces_[at].is_used = true;
    // cmd.exe writes `Mon 03/02/2026`, and the weekday tells the order.
    const std::string word = lower_case(piece(std::ranges::min(parts) - 1).text);
    constexpr std::array kWeekdays{"sun", "mon", "tue", "wed", "thu", "fri", "sat"};
    ShownDate on_that_day = date;
    for (auto& day : on_that_day) {
      if (day && word != kWeekdays.at(std::chrono::weekday{*day}.c_encoding())) day.reset();
    }
    found_.date = on_that_day == ShownDate{} ? date : on_that_day;
    return true;
  }

  bool take_packed_date(std::size_t at) {
    const DatePiece& all = piece(at);
    return all.digits() == 8 && all.text.starts_with("20") &&
           accept(in_every_order(all.value(0, 4), all.value(4, 2), all.value(6)), std::array{at});
  }

  bool take_date_at(std::size_t at) {
    const auto parts = parts_from(at, 1);
    if (!parts.empty() && take_packed_date(parts[0])) return true;
    return parts.size() == 3 && accept(date_of_three(piece(parts[0]), piece(parts[1]), piece(parts[2])), parts);
  }

  bool take_date_before(std::size_t at) {
    const auto parts = parts_from(at - 1, static_cast<std::size_t>(-1));
    if (!parts.empty() && take_packed_date(parts[0])) return true;
    if (parts.size() < 2) return false;
    const DatePiece& last = piece(parts[0]);
    const DatePiece& before = piece(parts[1]);
    const int month = last.month() + before.month();
    const int day = last.value() + before.value();
    const bool names_month = month > 0 && (last.is_short() || before.is_short()) && found_.of_day;
    if (const auto after = parts_from(next_, 1); names_month && !after.empty() && piece(after[0]).is_year())
      return accept(in_every_order(piece(after[0]).value(), month, day), std::array{parts[0], parts[1], after[0]});
    if (parts.size() == 3 && accept(date_of_three(piece(parts[2]), before, last), parts)) return true;
    found_.lacks_year = names_month && accept(in_every_order(2000, month, day), std::span{parts}.first(2));
    return found_.lacks_year;
  }

  ShownTime result() {
    for (const DatePiece& each : pieces_) {
      if (!each.is_used) ++(each.is_number() ? found_.other_numbers : found_.other_words);
    }
    return found_;
  }

  std::vector<DatePiece> pieces_;
  std::size_t next_ = 0;
  ShownTime found_;
};

/// What `date +%s` writes, with or without decimals or thousandths.
std::optional<ShownTime> epoch_line_time(std::span<const DatePiece> pieces) {
  const auto count = std::ranges::find_if(pieces, &DatePiece::is_number);
  if (count == pieces.end() || count - pieces.begin() > 2 || !count->text.starts_with('1')) return std::nullopt;
  if (count->digits() < 10 || count->digits() % 3 != 1) return std::nullopt;
  std::string_view decimals = count->text.substr(10);
  auto end = count + 1;
  if (end != pieces.end() && end->gap == "." && end->is_number()) decimals = (end++)->text;
  if (end != pieces.end()) return std::nullopt;
  const Duration since = to_number<std::int64_t>(count->text.substr(0, 10)).value_or(0) * 1s +
                         from_seconds(to_number<double>(fmt::format("0.{}0", decimals)).value_or(0));
  const std::chrono::sys_days day{std::chrono::floor<std::chrono::days>(since)};
  return ShownTime{.date = ShownDate{day, day, day}, .of_day = since % 24h, .zone = 0s};
}

std::optional<ShownTime> time_among(const std::vector<DatePiece>& pieces) {
  const TimeFinder finder{pieces};
  for (const bool needs_date : {true, false}) {
    for (std::size_t at = 0; at < pieces.size(); ++at) {
      if (!finder.may_start_clock(at, needs_date)) continue;
      if (auto found = TimeFinder{finder}.around_clock(at, needs_date)) return found;
    }
  }
  return TimeFinder{finder}.date_alone();
}

/// A date that follows a progress bar is at the end of a long line.
std::vector<DatePiece> last_date_pieces_of(std::string_view text) {
  constexpr std::size_t kLongestDateLine = 200;
  if (std::ranges::none_of(text, is_digit)) return {};
  text = trim(text);
  return date_pieces_of(text.substr(text.size() - std::min(text.size(), kLongestDateLine)));
}

}  // namespace

Duration summer_time_change(std::string_view from, std::string_view to) {
  for (const auto& [winter, summer] : kSeasonWords) {
    if (from == winter && to == summer) return 1h;
    if (from == summer && to == winter) return -1h;
  }
  return 0s;
}

std::optional<ShownTime> time_of_cell(std::string_view text) {
  // Chinese and Japanese have a word for each of year, month, day, weekday and zone.
  const auto found = time_among(last_date_pieces_of(text));
  return found && found->other_numbers == 0 && found->other_words <= (found->date ? 6U : 1U) ? found : std::nullopt;
}

std::optional<ShownTime> time_of_date_line(std::string_view text) {
  const std::vector<DatePiece> pieces = last_date_pieces_of(text);
  if (pieces.empty()) return std::nullopt;
  const auto found = time_among(pieces);
  if (!found) return epoch_line_time(pieces);
  return (found->date && found->of_day) || (found->other_numbers == 0 && found->other_words <= 3) ? found
                                                                                                  : std::nullopt;
}

}  // namespace gpuyard
