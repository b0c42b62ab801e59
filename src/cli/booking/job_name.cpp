#include "cli/booking/job_name.h"

#include <algorithm>
#include <array>
#include <optional>

namespace gpuyard {
namespace {

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// Otherwise it is a variable's setting or a whole command in quotes, and may hold anything.
bool is_one_name(const std::string& word) { return word.find_first_of(" =;&|\t\n") == std::string::npos; }

bool is_script(const std::string& word) {
  constexpr auto kEndings = std::to_array<std::string_view>({".py", ".sh", ".jl", ".R", ".lua", ".js", ".ipynb"});
  return !word.starts_with('-') && is_one_name(word) &&
         std::ranges::any_of(kEndings, [&](std::string_view ending) { return word.ends_with(ending); });
}

/// Only among the interpreter's own options. After those, `-m` is the script's, and so is its value.
std::optional<std::string> python_module(std::span<const std::string> arguments) {
  for (auto word = arguments.begin(); word != arguments.end() && word->starts_with('-'); ++word) {
    if (*word == "-" || word->starts_with("--")) break;
    // These take the rest of the word, or else the next one.
    const std::size_t at = word->find_first_of("cmWX");
    if (at == std::string::npos) continue;
    const char option = (*word)[at];
    std::string value = word->substr(at + 1);
    if (option == 'c' || (value.empty() && ++word == arguments.end())) break;
    if (value.empty()) value = *word;
    if (option == 'm') return is_one_name(value) ? std::optional{value} : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

std::string job_name(std::span<const std::string> command, const std::function<bool(const std::string&)>& is_file) {
  if (const auto script =
          std::ranges::find_if(command, [&](const std::string& word) { return is_script(word) && is_file(word); });
      script != command.end())
    return file_name(*script);
  // A command that was pasted from a page can have other spaces than ASCII's.
  const bool is_ascii = std::ranges::all_of(command.front(), [](char letter) { return (letter & 0x80) == 0; });
  if (!(is_ascii && is_one_name(command.front())) && !is_file(command.front())) return "command";
  std::string program = file_name(command.front());
  return program.starts_with("python") ? python_module(command.subspan(1)).value_or(program) : program;
}

}  // namespace gpuyard
