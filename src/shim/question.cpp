#include "shim/question.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gpuyard::shim {
namespace {

enum class Takes { kNothing, kValue, kValueOrNot };

struct Option {
  std::string_view name;
  std::string_view brief;
  Takes takes = Takes::kValue;
};

constexpr auto kOptions = std::to_array<Option>({
    {"--list-gpus", "-L", Takes::kNothing},
    {"--query", "-q", Takes::kNothing},
    {"--xml-format", "-x", Takes::kNothing},
    {"--dtd", {}, Takes::kNothing},
    {"--display", "-d"},
    {"--id", "-i"},
    {"--filename", "-f"},
    {"--loop", "-l", Takes::kValueOrNot},
    {"--loop-ms", "-lms"},
    {"--query-gpu"},
    {"--query-compute-apps"},
    {"--format"},
});

using Given = std::map<std::string_view, std::string>;

/// `--id=0`, `-i=0` and `-i0` are a name and a value.
std::pair<std::string_view, std::optional<std::string_view>> name_and_value(std::string_view word) {
  const std::size_t cut = word.find_first_of(word.starts_with("--") ? "=" : "=0123456789");
  if (cut == std::string_view::npos) return {word, std::nullopt};
  return {word.substr(0, cut), word.substr(word[cut] == '=' ? cut + 1 : cut)};
}

std::optional<Given> read_options(std::span<const std::string> words) {
  Given given;
  for (std::size_t next = 0; next < words.size();) {
    const auto [name, attached] = name_and_value(words[next++]);
    const auto is_named = [name = name](const Option& known) { return known.name == name || known.brief == name; };
    const auto* option = std::ranges::find_if(kOptions, is_named);
    if (name.empty() || option == kOptions.end() || (attached && option->takes == Takes::kNothing)) return std::nullopt;
    std::optional<std::string_view> value = attached;
    if (!value && option->takes != Takes::kNothing && next < words.size() && !words[next].starts_with('-'))
      value = words[next++];
    if (option->takes == Takes::kValue && value.value_or("").empty()) return std::nullopt;
    given[option->name] = value.value_or("");
  }
  return given;
}

std::vector<std::string> items_in(std::string_view list) {
  std::vector<std::string> items;
  for (const std::string_view item : split(list, ',')) items.push_back(lower_case(trim(item)));
  return items;
}

std::optional<std::string> take(Given& given, std::string_view name) {
  auto found = given.extract(name);
  return found ? std::optional{std::move(found.mapped())} : std::nullopt;
}

/// False if the period is no number above zero.
bool take_period(Given& given, Question& question) {
  for (const auto& [name, unit] : {std::pair<std::string_view, Duration>{"--loop", 1s}, {"--loop-ms", 1ms}}) {
    const auto text = take(given, name);
    if (!text) continue;
    const int count = text->empty() ? 5 : to_number<int>(*text).value_or(0);
    if (count <= 0) return false;
    question.period = count * unit;
  }
  return true;
}

}  // namespace

std::optional<Question> read_question(std::span<const std::string> words) {
  auto given = read_options(words);
  if (!given) return std::nullopt;
  Question question{.ids = take(*given, "--id"), .file = take(*given, "--filename")};
  if (!take_period(*given, question)) return std::nullopt;

  constexpr std::pair<std::string_view, Format> kFormats[]{{"--list-gpus", Format::kList},
                                                           {"--query", Format::kDetails},
                                                           {"--query-gpu", Format::kGpuQuery},
                                                           {"--query-compute-apps", Format::kProcessQuery}};
  for (const auto& [name, format] : kFormats) {
    const auto found = given->find(name);
    if (found == given->end()) continue;
    if (question.format != Format::kTable) return std::nullopt;
    question.format = format;
    question.csv.fields = items_in(found->second);
    question.pid_added = format == Format::kProcessQuery && std::ranges::count(question.csv.fields, "pid") == 0;
    if (question.pid_added) question.csv.fields.insert(question.csv.fields.begin(), "pid");
    const std::string fields = (question.pid_added ? "pid," : "") + found->second;
    question.words.push_back(fields.empty() ? std::string{format == Format::kList ? "-L" : "-q"}
                                            : fmt::format("{}={}", name, fields));
    given->erase(found);
  }
  if (question.format == Format::kTable && !given->empty()) return std::nullopt;
  for (const auto& [name, value] : *given) {
    if (name == "--format") question.csv.has_header = std::ranges::count(items_in(value), "noheader") == 0;
    if (name == "--xml-format") {
      question.words.emplace_back("-x");
    } else {
      question.words.push_back(value.empty() ? std::string{name} : fmt::format("{}={}", name, value));
    }
  }
  return question;
}

}  // namespace gpuyard::shim
