#include "cli/notify/notify_settings.h"

#include <unistd.h>

#include "api/locations.h"
#include "base/text.h"
#include "base/text_file.h"
#include "formats/toml_entries.h"

namespace gpuyard {
namespace {

Result<> set_notice_events(NotifySettings& settings, const TomlEntry& entry) {
  settings.on.clear();
  const std::string listed = join(entry.values, ",");
  for (const std::string_view word : split(listed, ',')) {
    const auto event = from_name<NoticeEvent>(lower_case(trim(word)));
    if (!event) return fail(Fault::kInvalid, "[notify] on takes end, fail, hang and warning, not {}", quote(word));
    settings.on.insert(*event);
  }
  return {};
}

Result<> set_notify_key(NotifySettings& settings, const TomlEntry& entry) {
  std::string key = lower_case(join(std::span{entry.path}.subspan(1), "."));
  std::ranges::replace(key, '-', '_');
  const std::string value = entry.shape == TomlEntry::Shape::kSingle ? entry.values.at(0) : "";
  if (key == "on") return set_notice_events(settings, entry);
  if (key == "command") {
    if (trim(value).empty() || value.find('\0') != std::string::npos)
      return fail(Fault::kInvalid, R"([notify] command is one line for sh, such as "cat >> ~/notices")");
    settings.command = value;
    return {};
  }
  if (key != "each_task") return fail(Fault::kInvalid, "[notify] takes command, on and each_task, not {}", quote(key));
  if (value != "true" && value != "false") return fail(Fault::kInvalid, "[notify] each_task is true or false");
  settings.each_task = value == "true";
  return {};
}

}  // namespace

Result<NotifySettings> parse_notify_settings(std::string_view text) {
  const auto entries = toml_entries(text);
  if (!entries) return entries.error();
  NotifySettings settings;
  std::optional<unsigned> last_line;
  for (const TomlEntry& entry : *entries) {
    if (lower_case(entry.path.at(0)) != "notify") continue;
    if (entry.path.size() == 1 && entry.shape == TomlEntry::Shape::kEmptyTable) continue;
    if (entry.path.size() == 1)
      return fail(Fault::kInvalid, R"(line {}: notify is a table: write [notify], and command = "…" under it)",
                  entry.line);
    if (const auto set = set_notify_key(settings, entry); !set)
      return fail(Fault::kInvalid, "line {}: {}", entry.line, set.error().message);
    last_line = entry.line;
  }
  if (last_line && settings.command.empty())
    return fail(Fault::kInvalid, "line {}: [notify] has no command: add one, or remove the table", *last_line);
  return settings;
}

Result<NotifySettings> own_notify_settings() {
  const std::string path = personal_locations().config;
  const auto text = read_text_file(path);
  if (!text) {
    // Under `sudo -u`, HOME can be a folder of another user's that is closed to this one.
    const Error error = fail_errno("cannot read the configuration {}", printable(path));
    return ::access(path.c_str(), F_OK) == 0 ? Result<NotifySettings>{error} : NotifySettings{};
  }
  auto settings = parse_notify_settings(*text);
  return settings ? settings : fail(Fault::kInvalid, "{}, {}", printable(path), settings.error().message);
}

}  // namespace gpuyard
