#pragma once

#include <span>

#include "base/json.h"
#include "cli/output.h"

// `--json`, which every command takes. It holds for the whole process, as stdout does.

namespace gpuyard {

constexpr std::string_view kJsonFlag = "--json";

/// Known once the command's words are parsed.
bool wants_json();
void want_json();
/// For words that no parser will read, after a mistake: a `--json` before any `--` counts.
void want_json_if_among(std::span<const std::string> words);

/// An object with a single field.
template <class Value>
struct JsonField {
  JsonField(std::string_view name, Value content) : key(name), value(std::move(content)) {}
  friend void describe(Json& json, JsonField& field) { json(field.key, field.value); }

  std::string_view key;
  Value value;
};

/// One line on stdout.
template <class Value>
void print_json(Value value) {
  print(to_json(std::move(value)) + "\n");
}

/// Says why the command fails: a line on stderr and, with --json, the socket's `{"error": …}` on stdout.
void tell_failure(const Error& error);
/// Only the JSON, where stderr has been told in other words.
void print_json_failure(const Error& error);

/// As `become_program`, whose failure it also gives as JSON.
int become_command(const std::vector<std::string>& words);

}  // namespace gpuyard
