#include "cli/arguments.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/log.h"
#include "base/text.h"
#include "cli/output.h"

namespace gpuyard {

Arguments::Arguments(const std::string& name, const std::string& summary, std::span<const std::string> words)
    : app_(std::make_unique<CLI::App>(summary, name)), words_(words.begin(), words.end()) {}

Arguments::~Arguments() = default;

void Arguments::option(const std::string& names, const std::string& value_name, std::optional<std::string>& value,
                       const std::string& help) {
  CLI::Option* added = app_->add_option(
                               names,
                               [&value](const CLI::results_t& given) {
                                 value = given.back();
                                 return true;
                               },
                               help)
                           ->type_name(value_name)
                           ->take_last();
  if (help.empty()) added->group("");
}

void Arguments::option(const std::string& names, const std::string& value_name, std::vector<std::string>& values,
                       const std::string& help) {
  app_->add_option(
          names,
          [&values](const CLI::results_t& given) {
            values = given;
            return true;
          },
          help)
      ->type_name(value_name)
      ->expected(1, -1)
      ->allow_extra_args();
}

void Arguments::flag(const std::string& names, bool& value, const std::string& help) {
  CLI::Option* added = app_->add_flag_callback(names, [&value] { value = true; }, help);
  if (help.empty()) added->group("");
}

void Arguments::positional(const std::string& name, std::string& value, const std::string& help) {
  app_->add_option(
          name,
          [&value](const CLI::results_t& given) {
            value = given.back();
            return true;
          },
          help)
      ->required(value.empty());
}

void Arguments::positional(const std::string& name, std::optional<std::string>& value, const std::string& help) {
  app_->add_option(
      name,
      [&value](const CLI::results_t& given) {
        value = given.back();
        return true;
      },
      help);
}

void Arguments::positional(const std::string& name, std::vector<std::string>& values, const std::string& help) {
  app_->add_option(name, values, help)->type_name("");
}

void Arguments::command(std::vector<std::string>& words) {
  command_ = &words;
  command_required_ = true;
  app_->get_formatter()->label("OPTIONS", "OPTIONS] -- COMMAND [ARGUMENTS");
}

void Arguments::rest(std::vector<std::string>& words, const std::string& usage, const std::string& footer) {
  command_ = &words;
  app_->get_formatter()->label("OPTIONS", "OPTIONS] [" + usage);
  app_->footer(footer);
}

void Arguments::footer(const std::string& text) { app_->footer(text); }

std::string Arguments::name() const { return app_->get_name(); }

/// Genv's parser takes any start of a long name that only one option has.
std::string Arguments::spelled_out(const std::string& word) const {
  for (const auto& [spelling, name] : spellings_) {
    if (word.substr(0, word.find('=')) == spelling) return name + word.substr(spelling.size());
  }
  if (!word.starts_with("--") || word.size() == 2) return word;
  const std::string typed = word.substr(2, word.find('=') - 2);
  std::vector<std::string> matches;
  for (const CLI::Option* option : std::as_const(*app_).get_options()) {
    const std::vector<std::string>& names = option->get_lnames();
    if (std::ranges::count(names, typed) > 0) return word;
    const auto match = std::ranges::find_if(names, [&](const std::string& name) { return name.starts_with(typed); });
    if (match != names.end()) matches.push_back(*match);
  }
  return matches.size() == 1 ? "--" + matches.front() + word.substr(2 + typed.size()) : word;
}

void Arguments::excludes(const std::string& one, const std::string& other) { app_->get_option(one)->excludes(other); }

/// CLI11 would look inside the command's own words, and split one such as `[a,b]`.
void Arguments::take_command() {
  auto word = words_.begin();
  while (word != words_.end() && word->starts_with('-') && *word != "--") {
    const CLI::Option* known = app_->get_option_no_throw(spelled_out(*word++));
    if (known != nullptr && known->get_items_expected_min() > 0 && word != words_.end()) ++word;
  }
  command_->assign(word != words_.end() && *word == "--" ? word + 1 : word, words_.end());
  words_.erase(word, words_.end());
}

void Arguments::parse(int mistake_status) {
  if (command_ != nullptr) take_command();
  for (auto word = words_.begin(); word != words_.end() && *word != "--"; ++word) {
    *word = spelled_out(*word);
    const CLI::Option* known = word->starts_with('-') ? app_->get_option_no_throw(*word) : nullptr;
    if (known != nullptr && known->get_items_expected_min() > 0 && word + 1 != words_.end()) ++word;
  }
  try {
    app_->parse(std::vector<std::string>{words_.rbegin(), words_.rend()});
    if (command_required_ && command_->empty()) throw CLI::RequiredError{"a command to run"};
  } catch (const CLI::CallForHelp&) {
    if (help_to_stderr_) {
      write_all(STDERR_FILENO, app_->help());
    } else {
      print(app_->help());
    }
    throw Exit{0};
  } catch (const CLI::ParseError& error) {
    say("{}; see `{} --help`", printable(error.what()), app_->get_name());
    throw Exit{mistake_status};
  }
}

}  // namespace gpuyard
