#include "formats/genv_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/text_file.h"

namespace gpuyard {
namespace {

constexpr std::size_t kLongestGenvValue = 4096;

/// The folder may have come with somebody else's repository, so its files can be anything.
Result<std::string> read_genv_value(const std::string& path) {
  const UniqueFd file = open_file(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!file && errno == ENOENT) return std::string{};
  if (struct stat found{}; file && ::fstat(file.get(), &found) == 0 && !S_ISREG(found.st_mode))
    return fail(Fault::kInvalid, "{} is not a plain file: remove it", printable(path));
  const auto text = file ? read_text(file.get(), kLongestGenvValue + 1) : std::nullopt;
  if (!text) return fail_errno("cannot read {}", printable(path));
  const std::string_view value = trim(*text);
  if (text->size() > kLongestGenvValue || value.find_first_of(std::string_view{"\n\0", 2}) != std::string_view::npos) {
    return fail(Fault::kInvalid, "cannot read {}: write one line of UTF-8 text in it, of at most {} bytes",
                printable(path), kLongestGenvValue);
  }
  return std::string{value};
}

}  // namespace

std::optional<std::string> genv_field(const EnvironmentConfig& config, std::string_view field) {
  if (field == "gpus") return config.gpus ? std::optional{std::to_string(*config.gpus)} : std::nullopt;
  return field == "name" ? config.name : config.gpu_memory;
}

Result<> set_genv_field(EnvironmentConfig& config, std::string_view field, const std::optional<std::string>& text) {
  if (field == "name") {
    config.name = unless_empty(valid_utf8(text.value_or(""), kLongestGenvValue));
  } else if (field == "gpus") {
    const auto count = parse_count(text.value_or("0"), "the number of GPUs");
    if (!count) return count.error();
    config.gpus = text ? std::optional{*count} : std::nullopt;
  } else {
    if (const auto size = parse_size(text.value_or("1")); !size) return size.error();
    config.gpu_memory = text ? std::optional{std::string{trim(*text)}} : std::nullopt;
  }
  return {};
}

std::optional<std::string> find_genv_folder() {
  std::array<char, 4096> here{};
  if (::getcwd(here.data(), here.size()) == nullptr) here[0] = '\0';
  for (const std::string& parent : {std::string{here.data()}, environment_variable("HOME").value_or("")}) {
    std::string folder = parent + (parent.ends_with('/') ? ".genv" : "/.genv");
    if (struct stat found{}; !parent.empty() && ::stat(folder.c_str(), &found) == 0 && S_ISDIR(found.st_mode))
      return folder;
  }
  return std::nullopt;
}

Result<EnvironmentConfig> read_genv_folder(const std::string& folder) {
  EnvironmentConfig config;
  for (const std::string_view field : kGenvFields) {
    const std::string path = fmt::format("{}/{}", folder, field);
    const auto value = read_genv_value(path);
    if (!value) return value.error();
    if (const auto set = set_genv_field(config, field, unless_empty(*value)); !set)
      return fail(Fault::kInvalid, "{}: {}", printable(path), set.error().message);
  }
  return config;
}

Result<> write_genv_folder(const std::string& folder, const EnvironmentConfig& config) {
  for (const std::string_view field : kGenvFields) {
    const std::string path = fmt::format("{}/{}", folder, field);
    if (const auto value = genv_field(config, field)) {
      if (auto written = replace_file(path, *value); !written) return written;
    } else if (::unlink(path.c_str()) != 0 && errno != ENOENT) {
      return fail_errno("cannot remove {}", printable(path));
    }
  }
  return {};
}

}  // namespace gpuyard
