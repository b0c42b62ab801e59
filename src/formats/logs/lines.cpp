#include "formats/logs/lines.h"

#include <unistd.h>

namespace gpuyard {
namespace {

constexpr bool is_blank(char letter) { return letter == ' ' || letter == '\t' || letter == '\r'; }

/// Reads until `bytes` is full or the input ends.
void read_fully(int fd, std::string& bytes, std::size_t size) {
  std::size_t filled = bytes.size();
  bytes.resize(size);
  while (filled < size) {
    const ssize_t count = ::read(fd, &bytes[filled], size - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) refuse("cannot be read: {}", errno_text());
    if (count > 0) filled += static_cast<std::size_t>(count);
  }
  bytes.resize(filled);
}

std::size_t closing_quote(std::string_view line, std::size_t at) {
  while ((at = line.find('"', at)) != std::string_view::npos && line.substr(at).starts_with("\"\"")) at += 2;
  return std::min(at, line.size());
}

}  // namespace

void LineReader::take_utf16() {
  std::string converted(2 * raw_.size(), '\0');
  char* from = raw_.data();
  char* to = converted.data();
  std::size_t left = raw_.size();
  std::size_t room = converted.size();
  if (::iconv(utf16_.get(), &from, &left, &to, &room) == static_cast<std::size_t>(-1) && errno == EILSEQ)
    refuse("is not valid UTF-16: save the file as UTF-8");
  text_.append(converted.data(), to);
  raw_.erase(0, raw_.size() - left);
}

bool LineReader::refill() {
  const bool is_first = text_.empty() && number_ == 1;
  text_.erase(0, std::exchange(at_, 0));
  const std::size_t had = raw_.size();
  read_fully(fd_, raw_, kLongestLogLine);
  if (raw_.size() == had) return false;
  if (is_first && (raw_.starts_with("\xff\xfe") || raw_.starts_with("\xfe\xff")))
    utf16_.reset(::iconv_open("UTF-8", "UTF-16"));
  if (utf16_) {
    take_utf16();
  } else {
    text_ += raw_;
    raw_.clear();
  }
  if (!is_first) return true;
  if (text_.substr(0, 512).find('\0') != std::string::npos)
    refuse("is not text. Unpack a compressed log first: zcat FILE | gpuyard report --from -");
  if (text_.find('\n') == std::string::npos && text_.find('\r') != std::string::npos) line_end_ = '\r';
  return true;
}

std::optional<std::string_view> LineReader::next() {
  ++number_;
  std::size_t end = text_.find(line_end_, at_);
  while (end == std::string::npos && text_.size() - at_ <= kLongestLogLine && refill()) end = text_.find(line_end_);
  if (at_ >= text_.size()) return std::nullopt;
  std::string_view line = std::string_view{text_}.substr(at_, end - at_);
  if (line.size() > kLongestLogLine) refuse("is longer than the limit of {} KiB", kLongestLogLine >> 10U);
  unfinished_ = end == std::string::npos && !line.ends_with('\r');
  at_ = std::min(at_ + line.size() + 1, text_.size());
  // Files that were joined have a byte order mark each.
  if (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

void split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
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
