#include "base/text_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

namespace gpuyard {
namespace {

constexpr std::size_t kTextBlock = 64U << 10U;
constexpr std::string_view kByteOrderMark = "\uFEFF";

void append_without_marks(std::string& text, std::string_view more) {
  for (std::size_t mark = 0; (mark = more.find(kByteOrderMark)) != std::string_view::npos;) {
    text += more.substr(0, mark);
    more.remove_prefix(mark + kByteOrderMark.size());
  }
  text += more;
}

}  // namespace

bool TextReader::fill() {
  std::size_t filled = bytes_.size();
  bytes_.resize(kTextBlock);
  while (filled < kTextBlock && !has_ended_) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(fd_, &bytes_[filled], kTextBlock - filled));
    if (count < 0) return false;
    filled += static_cast<std::size_t>(count);
    has_ended_ = count == 0;
  }
  bytes_.resize(filled);
  return true;
}

bool TextReader::read_into(std::string& text) {
  if (!fill()) return false;
  if (!std::exchange(has_begun_, true) && (bytes_.starts_with("\xff\xfe") || bytes_.starts_with("\xfe\xff"))) {
    iconv_t converter = ::iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<std::intptr_t>(converter) == -1) return false;
    from_utf16_.reset(converter);
  }
  std::size_t left = bytes_.size();
  if (from_utf16_) {
    std::string converted(2 * left, '\0');
    char* from = bytes_.data();
    char* to = converted.data();
    std::size_t room = converted.size();
    if (::iconv(from_utf16_.get(), &from, &left, &to, &room) == static_cast<std::size_t>(-1) && errno == EILSEQ)
      return false;
    append_without_marks(text, {converted.data(), to});
  } else {
    // A mark that the block cut waits for its end.
    left = has_ended_ ? 0 : kByteOrderMark.size() - 1;
    while (!bytes_.ends_with(kByteOrderMark.substr(0, left))) --left;
    append_without_marks(text, std::string_view{bytes_}.substr(0, bytes_.size() - left));
  }
  bytes_.erase(0, bytes_.size() - left);
  return true;
}

std::optional<std::string> read_text(int fd, std::size_t limit) {
  TextReader reader{fd};
  std::string text;
  while (text.size() < limit && !reader.has_ended()) {
    if (!reader.read_into(text)) return std::nullopt;
  }
  text.resize(std::min(text.size(), limit));
  return text;
}

std::optional<std::string> read_text_file(const std::string& path, std::size_t limit) {
  const UniqueFd file = open_file(path, O_RDONLY);
  return file ? read_text(file.get(), limit) : std::nullopt;
}

}  // namespace gpuyard
