#include "formats/logs/lines.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "base/text.h"

namespace gpuyard {
namespace {

constexpr std::size_t kLongestHole = 256U << 20U;

/// From a web page, and from Windows before AM and PM.
constexpr std::array<std::string_view, 2> kHardSpaces{"\u00a0", "\u202f"};

constexpr bool is_blank(char letter) { return letter == ' ' || letter == '\t' || letter == '\r'; }

std::size_t closing_quote(std::string_view line, std::size_t at) {
  while ((at = line.find('"', at)) != std::string_view::npos && line.substr(at).starts_with("\"\"")) at += 2;
  return std::min(at, line.size());
}

void refuse_if_packed(std::string_view start) {
  struct Packing {
    std::string_view magic;
    std::string_view name;
    std::string_view unpacker;
  };
  constexpr auto kPackings = std::to_array<Packing>({{"\x1f\x8b", "gzip", "zcat"},
                                                     {"BZh91AY", "bzip2", "bzcat"},
                                                     {"\3757zXZ", "xz", "xzcat"},
                                                     {"\x28\xb5\x2f\xfd", "zstd", "zstdcat"}});
  for (const auto& [magic, name, unpacker] : kPackings) {
    if (start.starts_with(magic))
      refuse("is not text, but packed by {}. Unpack it: {} FILE | gpuyard report --from -", name, unpacker);
  }
  if (start.starts_with("PK\3\4") || start.starts_with("\xd0\xcf\x11\xe0"))
    refuse("is not text, but a spreadsheet or a zip archive: save the sheet as CSV, or unpack the log");
}

}  // namespace

void LineReader::shrink_holes(std::size_t from) {
  std::size_t holes = 0;
  std::size_t kept = from;
  for (const char letter : std::string_view{text_}.substr(from)) {
    hole_size_ = letter == '\0' ? hole_size_ + 1 : 0;
    if (hole_size_ > 0) ++nul_bytes_;
    if (hole_size_ == 1) ++holes;
    if (hole_size_ <= 1) text_[kept++] = letter;
  }
  if (hole_size_ > kLongestHole)
    refuse("line {}: is not text, but more NUL bytes than the limit of {} MiB", number_, kLongestHole >> 20U);
  // No accident leaves one in every few letters.
  if (holes > 8 && 8 * holes > kept - from) {
    refuse(
        "is not text, or is UTF-16 without its byte order mark. For that: tr -d '\\0' < FILE | gpuyard report "
        "--from -");
  }
  text_.resize(kept);
}

bool LineReader::refill() {
  if (source_.has_ended()) return false;
  text_.erase(0, std::exchange(at_, 0));
  const std::size_t had = text_.size();
  if (!source_.read_into(text_)) {
    if (errno == EILSEQ) refuse("is not valid UTF-16: save the file as UTF-8");
    refuse("cannot be read: {}", errno_text());
  }
  if (!std::exchange(has_begun_, true)) {
    refuse_if_packed(text_);
    if (text_.find('\n') == std::string::npos && text_.find('\r') != std::string::npos) line_end_ = '\r';
  }
  if (hole_size_ > 0 || text_.find('\0', had) != std::string::npos) shrink_holes(had);
  needs_plain_ =
      text_.find('\033') != std::string::npos ||
      std::ranges::any_of(kHardSpaces, [&](std::string_view space) { return text_.find(space) != std::string::npos; });
  return true;
}

/// `ESC [ 1;32 m` and `ESC ( B` are the two shapes that colours take.
std::string_view LineReader::plain_text_of(std::string_view line) {
  plain_.clear();
  for (std::size_t at = 0; (at = line.find('\033')) != std::string_view::npos;) {
    plain_ += line.substr(0, at);
    const std::size_t last = line.find_first_not_of("0123456789;?[()", at + 1);
    line.remove_prefix(last == std::string_view::npos ? line.size() : last + 1);
  }
  plain_ += line;
  std::erase(plain_, '\017');  // Screen and tmux end a colour with this.
  for (const std::string_view space : kHardSpaces) boost::replace_all(plain_, space, " ");
  return plain_;
}

std::optional<LogLine> LineReader::next() {
  std::size_t end = text_.find(line_end_, at_);
  while (end == std::string::npos && text_.size() - at_ <= kLongestLogLine && refill()) end = text_.find(line_end_);
  if (at_ >= text_.size()) return std::nullopt;
  LogLine line{std::string_view{text_}.substr(at_, end - at_), number_, std::exchange(follows_hole_, false)};
  if (const std::size_t hole = nul_bytes_ > 0 ? line.text.find('\0') : std::string::npos; hole != std::string::npos) {
    line.text = line.text.substr(0, hole);
    follows_hole_ = true;
    if (first_hole_ == 0) first_hole_ = number_;
  } else if (line.text.size() > kLongestLogLine) {
    line.text = line.text.substr(0, line.text.rfind('\r', kLongestLogLine));  // A progress bar ends no line.
  } else {
    ++number_;
  }
  if (line.text.size() > kLongestLogLine)
    refuse("line {}: is longer than the limit of {} KiB", line.number, kLongestLogLine >> 10U);
  at_ = std::min(at_ + line.text.size() + 1, text_.size());
  line.may_lack_end = (follows_hole_ || end == std::string::npos) && !line.text.ends_with('\r');
  while (line.text.ends_with('\r')) line.text.remove_suffix(1);
  if (needs_plain_) line.text = plain_text_of(line.text);
  return line;
}

std::optional<std::string> LineReader::remark() const {
  if (nul_bytes_ == 0) return std::nullopt;
  return fmt::format("skipped {}, first on line {}, and any row that they cut; samples may have been lost there",
                     counted(nul_bytes_, "NUL byte"), first_hole_);
}

void split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
  if (separator == kWideGap) {
    for (line = trim(line); !line.empty(); line = trim(line.substr(cells.back().size())))
      cells.push_back(line.substr(0, line.find("  ")));
    return;
  }
  const bool by_blanks = separator == ' ';
  const std::size_t size = line.size();
  for (std::size_t at = 0; at <= size; ++at) {
    while (at < size && is_blank(line[at]) && (by_blanks || line[at] != separator)) ++at;
    if (by_blanks && at == size) break;
    const bool is_quoted = at < size && line[at] == '"';
    const std::size_t first = is_quoted ? at + 1 : at;
    if (is_quoted) at = closing_quote(line, first);
    std::size_t last = at;
    while (at < size && line[at] != separator && !(by_blanks && line[at] == '\t')) ++at;
    if (!is_quoted) last = at;
    while (last > first && is_blank(line[last - 1])) --last;
    std::string_view cell{line.data() + first, last - first};
    while (is_quoted && cell.starts_with(' ')) cell.remove_prefix(1);
    cells.push_back(cell);
  }
}

}  // namespace gpuyard
