#include "cli/arguments.h"

#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/file.h"
#include "base/text.h"
#include "cli/examples.h"
#include "cli/json_output.h"
#include "cli/output.h"

namespace gpuyard {
namespace {

/// Leaves out CLI11's `REQUIRED` and `Excludes: ...`, which the usage line and the error messages cover.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() {
    constexpr std::size_t kNamesWidth = 24;
    column_width(kNamesWidth);
    label("Positionals", "Arguments");
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    if (!option->nonpositional()) return " ";
    const std::string value = option->get_items_expected_min() > 0 ? " " + option->get_type_name() : "";
    // With the last space, at least two part a name from its meaning.
    return value + (option->get_expected_max() > 1 ? " ... " : " ");
  }
};

}  // namespace

Arguments::Arguments(const std::string& name, const std::string& summary, std::span<const std::string> words)
    : app_(std::make_unique<CLI::App>(summary, name)), words_(words.begin(), words.end()) {
  app_->formatter(std::make_shared<HelpFormatter>());
  app_->get_help_ptr()->description("Show this help");
}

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

void Arguments::subcommand(std::vector<std::string>& words, const std::string& list) {
  rest(words, "SUBCOMMAND", list);
  has_subcommands_ = true;
}

void Arguments::text(std::vector<std::string>& words, const std::string& usage) {
  rest(words, usage);
  rest_is_text_ = true;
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
  // `--j` is short for `--job` where there is one.
  if (matches.size() > 1) std::erase(matches, "json");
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
  const bool set_apart = word != words_.end() && *word == "--";
  command_->assign(set_apart ? word + 1 : word, words_.end());
  words_.erase(word, words_.end());
  if (rest_is_text_ && !set_apart && !command_->empty() && command_->back() == kJsonFlag) {
    command_->pop_back();
    words_.emplace_back(kJsonFlag);
  }
}

void Arguments::declare_json() {
  const std::string name{kJsonFlag};
  if (app_->get_option_no_throw(name) == nullptr)
    app_->add_flag_callback(name, want_json, "Print JSON, also for an error");
  if (wants_json()) words_.insert(words_.begin(), name);
}

/// Also notes a `--json`, since a mistake before it would keep CLI11 from getting there.
void Arguments::spell_out_options() {
  for (auto word = words_.begin(); word != words_.end() && *word != "--"; ++word) {
    *word = spelled_out(*word);
    if (*word == kJsonFlag) want_json();
    const CLI::Option* known = word->starts_with('-') ? app_->get_option_no_throw(*word) : nullptr;
    if (known != nullptr && known->get_items_expected_min() > 0 && word + 1 != words_.end()) ++word;
  }
}

void Arguments::end_mistaken(std::string_view problem, int status) const {
  // The value of an unknown option passes for the start of a command, so our words may go on up to a later `--`.
  if (command_ != nullptr && (has_subcommands_ || std::ranges::count(*command_, "--") > 0))
    want_json_if_among(*command_);
  tell_failure(fail(Fault::kInvalid, "{}; see `{} --help`", printable(problem), app_->get_name()));
  throw Exit{status};
}

void Arguments::print_help() const {
  const int stream = help_to_stderr_ ? STDERR_FILENO : STDOUT_FILENO;
  const std::size_t width = terminal_width(stream);
  const std::string help = wrapped_text(fmt::format("{}\n\n{}", trim(app_->help()), examples_text(name())),
                                        width == kAnyWidth ? kUsualWidth : width);
  if (!help_to_stderr_) return print(help);
  write_all(stream, help);
}

/// About the first word that no option or argument took.
std::string Arguments::unexpected_text() const {
  const std::vector<std::string> extras = app_->remaining();
  const auto extra = std::ranges::find_if(extras, [](const std::string& word) { return word != "--"; });
  const std::string word = extra == extras.end() ? "--" : *extra;
  if (!word.starts_with('-')) return fmt::format("the argument {} is not expected", quote(word));
  const std::string typed = word.substr(0, word.find('='));
  std::vector<std::string_view> names;
  for (const CLI::Option* option : std::as_const(*app_).get_options()) {
    if (!option->get_group().empty())
      names.insert(names.end(), option->get_lnames().begin(), option->get_lnames().end());
  }
  const auto meant = misspelling_of(typed.substr(std::min(typed.find_first_not_of('-'), typed.size())), names);
  return fmt::format("there is no option {}{}", quote(typed),
                     meant ? fmt::format(" (did you mean --{}?)", *meant) : "");
}

void Arguments::parse(int mistake_status) {
  declare_json();
  if (command_ != nullptr) take_command();
  spell_out_options();
  try {
    app_->parse(std::vector<std::string>{words_.rbegin(), words_.rend()});
    if (command_required_ && command_->empty()) throw CLI::RequiredError{"a command to run"};
  } catch (const CLI::CallForHelp&) {
    print_help();
    throw Exit{0};
  } catch (const CLI::ExtrasError&) {
    end_mistaken(unexpected_text(), mistake_status);
  } catch (const CLI::ParseError& error) {
    end_mistaken(error.what(), mistake_status);
  }
}

}  // namespace gpuyard
