// `config` and `home`: an environment's three settings, and the folder that they are saved in.

#include "base/log.h"
#include "base/text.h"
#include "cli/booking/booking.h"
#include "cli/genv/environment_json.h"
#include "cli/genv/refusal.h"
#include "cli/json_output.h"
#include "cli/output.h"
#include "cli/shell/shell_commands.h"
#include "cli/shell/shell_variables.h"
#include "formats/genv_folder.h"

namespace gpuyard {
namespace {

constexpr std::string_view kNoGenvFolder = "there is no .genv folder here or in your home; `mkdir .genv` makes one";

struct ConfigWords {
  std::optional<std::string> field;
  std::optional<std::string> value;
  bool quiet = false;
  bool clear = false;
  bool load = false;
  bool save = false;
};

ConfigWords parse_config_words(Arguments& arguments) {
  ConfigWords words;
  std::optional<std::string> unit;
  arguments.positional("FIELD", words.field, "The setting to show or change; by default, all");
  arguments.positional("VALUE", words.value, "Its new value");
  arguments.positional("UNIT", unit, "The unit, if it is a word of its own: `gpu-memory 4 GB`");
  arguments.flag("-q,--quiet,--refresh", words.quiet, "Print nothing");
  arguments.flag("--clear", words.clear, "Unset the field, or all of them");
  arguments.flag("--load", words.load, "First replace the settings with those in the .genv folder");
  arguments.flag("--save", words.save, "Afterwards write the settings to the .genv folder");
  arguments.footer(
      "Fields:\n"
      "  gpu-memory  How much of each GPU's memory is booked. A new size is refused if it does not fit\n"
      "  gpus        How many GPUs `attach` books\n"
      "  name        What the environment and its job are called");
  arguments.parse();
  if (words.field && std::ranges::count(kGenvFields, *words.field) == 0) {
    throw Failure{fail(Fault::kInvalid, "there is no setting {}: write gpu-memory, gpus or name", quote(*words.field))};
  }
  if (unit && words.field != "gpu-memory")
    throw Failure{fail(Fault::kInvalid, "{} takes one value: put quotes around one with spaces", *words.field)};
  if (words.clear && words.value) throw Failure{fail(Fault::kInvalid, "--clear takes no value: leave one of them out")};
  if (unit) *words.value += " " + *unit;
  return words;
}

/// Loading and changing are one request, so that a refusal leaves everything as it was.
std::optional<ConfigureRequest> config_change(const ConfigWords& words, const std::optional<std::string>& folder) {
  const bool loads = words.load && folder;
  if (!loads && !words.clear && !words.value) return std::nullopt;
  ConfigureRequest request;
  if (loads) request.config = read_genv_folder(*folder).or_throw();
  if (!words.field) {
    if (words.clear) request.config = {};
    return request;
  }
  if (words.clear || words.value) set_genv_field(request.config, *words.field, words.value).or_throw();
  if (!loads) request.fields = {words.field == "gpu-memory" ? "gpu_memory" : *words.field};
  return request;
}

std::string config_listing(const EnvironmentConfig& config, const std::optional<std::string>& only) {
  std::string text;
  for (const std::string_view field : kGenvFields) {
    const auto value = genv_field(config, field);
    if (value && !only) text += fmt::format("{}: {}\n", field, printable(*value));
    if (value && only == field) text += printable(*value) + "\n";
  }
  return text;
}

}  // namespace

int config_command(Arguments& arguments) {
  const ConfigWords words = parse_config_words(arguments);
  Client client;
  Grant grant = required_environment(client);
  const auto folder = words.load || words.save ? find_genv_folder() : std::nullopt;
  if (!folder && (words.load || words.save)) say("nothing is {}: {}", words.load ? "loaded" : "saved", kNoGenvFolder);
  if (auto request = config_change(words, folder)) {
    request->id = grant.id;
    auto changed = await_grant(client, request_line(*request));
    if (!changed) end_refused(changed.error(), {});
    grant = std::move(*changed);
  }
  const EnvironmentConfig& config = grant.environment->config;
  if (words.save && folder) write_genv_folder(*folder, config).or_throw();
  if (wants_json()) {
    print(environment_json(grant));
  } else if (!words.quiet && !words.clear && !words.value) {
    print(config_listing(config, words.field));
  }
  return 0;
}

int home_command(Arguments& arguments) {
  bool quiet = false;
  arguments.flag("-q,--quiet", quiet, "If there is none, say nothing and succeed");
  arguments.parse();
  const auto folder = find_genv_folder();
  if (!folder && !quiet)
    end_with_line(Fault::kNotFound, "Could not find any Genv configuration directory.", kNoGenvFolder);
  if (wants_json()) {
    print_json(JsonField{"folder", folder});
  } else if (folder) {
    print(*folder + "\n");
  }
  return 0;
}

}  // namespace gpuyard
