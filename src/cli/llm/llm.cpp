#include "cli/llm/llm.h"

#include "base/child.h"
#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/genv/environment_json.h"
#include "cli/genv/listing.h"
#include "cli/genv/plumbing.h"
#include "cli/genv/refusal.h"
#include "cli/json_output.h"
#include "cli/output.h"
#include "formats/listening.h"

namespace gpuyard {
namespace {

constexpr std::string_view kModelPrefix = "llm/";
// An environment's name is cut at 200 bytes, and must keep its port.
constexpr std::size_t kLongestModel = 180;
constexpr auto kLlmColumns =
    std::to_array<ListingColumn>({{"MODEL", 12}, {"PORT", 8}, {"CREATED", 21}, {"EID", 8}, {"USER", 16}, {"PID(S)"}});

struct LocalModel {
  ServedModel served;
  EnvironmentStatus environment;
};

void describe(Json& json, LocalModel& one) {
  json("model", one.served.model);
  json("port", one.served.port);
  describe(json, one.environment);
}

struct LocalModels {
  std::vector<LocalModel> all;
};

void describe(Json& json, LocalModels& models) { json("models", models.all); }

LocalModels local_models() {
  LocalModels models;
  Sharing sharing = Client{}.ask_for<Sharing>(SharingRequest{}).or_throw();
  for (EnvironmentStatus& environment : sharing.environments) {
    if (auto served = ServedModel::from_name(environment.name))
      models.all.push_back({std::move(*served), std::move(environment)});
  }
  return models;
}

int llm_ps(Arguments& arguments, Listing& listing) {
  listing.declare(arguments);
  arguments.parse();
  listing.check(arguments);
  const LocalModels models = local_models();
  std::vector<ListingRow> rows;
  rows.reserve(models.all.size());
  for (const auto& [served, one] : models.all) {
    rows.push_back({served.model, std::to_string(served.port), listing.time_text(one.created, wall_now()), one.eid,
                    owner_cell(one), holders_cell(one)});
  }
  print(listing.as_json() ? to_json(models) + "\n" : listing.text(kLlmColumns, std::move(rows)));
  return 0;
}

int llm_serve(Arguments& arguments) {
  const ServeFlags flags{arguments};
  arguments.parse();
  const BookRequest wanted = flags.booking();
  ActivateRequest request = activation_for(wanted);
  request.config->name = flags.server().prepare();
  Client client;
  const auto grant = await_grant(client, request_line(request));
  if (!grant) end_refused(grant.error(), request);
  for (const std::string& change : variable_changes(*grant)) change_variable(change);
  if (::isatty(STDERR_FILENO) == 1) {
    say("job {} serves at {}{}: {}", grant->id, environment_variable("OLLAMA_HOST").value_or(""),
        wanted.gpus == 0 ? ", on the CPU alone since there was no --gpus" : "", printable(grant->url));
  }
  if (wants_json()) print(environment_json(*grant));
  return become_command({"ollama", "serve"});
}

int llm_attach(Arguments& arguments) {
  std::string model;
  arguments.positional("MODEL", model, "As `llm ps` lists it");
  arguments.parse();
  std::vector<LocalModel> found = local_models().all;
  std::erase_if(found, [&](const LocalModel& one) { return one.served.model != model; });
  if (found.empty()) end_without_model(model);
  const auto own = std::ranges::find(found, own_uid(), [](const LocalModel& one) { return one.environment.uid; });
  // Whoever serves can read the prompts.
  if (own == found.end()) say("this is the server of {}", printable(found.front().environment.user));
  return become_command((own == found.end() ? found.front() : *own).served.client_command());
}

}  // namespace

std::optional<ServedModel> ServedModel::from_name(std::string_view environment_name) {
  if (!environment_name.starts_with(kModelPrefix)) return std::nullopt;
  environment_name.remove_prefix(kModelPrefix.size());
  const std::size_t slash = environment_name.rfind('/');
  const auto port = to_number<std::uint16_t>(environment_name.substr(slash + 1));
  if (slash == std::string_view::npos || slash == 0 || !port || environment_name.starts_with('-')) return std::nullopt;
  return ServedModel{std::string{environment_name.substr(0, slash)}, *port};
}

std::vector<std::string> ServedModel::client_command() const {
  return {"env", fmt::format("OLLAMA_HOST=localhost:{}", port), "ollama", "run", model};
}

std::string ModelServer::prepare() const {
  if (!find_program("ollama")) throw Failure{fail(Fault::kNotFound, "there is no ollama on the PATH: install it")};
  Address address{host, port};
  if (const auto tried = listen_on(address); !tried)
    throw Failure{fail(tried.error().fault, "{}; choose another --host or --port", tried.error().message)};
  ::setenv("OLLAMA_HOST", address.text().c_str(), 1);
  return fmt::format("{}{}/{}", kModelPrefix, model, *address.port);
}

void describe(Json& json, ModelServer& server) {
  json("model", server.model);
  json("host", server.host);
  json("port", server.port);
}

ServeFlags::ServeFlags(Arguments& arguments) : booking_(arguments, RunFlags::Usual::kNoGpu, RunFlags::Naming::kNone) {
  arguments.positional("MODEL", model_, "The name to list it under; Ollama loads it at the first request");
  arguments.option("--host", "ADDRESS", host_, "Where to listen; 127.0.0.1 by default");
  arguments.option("-p,--port", "PORT", port_, "A free one by default");
}

ModelServer ServeFlags::server() const {
  if (model_.empty() || model_.size() > kLongestModel || model_.starts_with('-') || printable(model_) != model_)
    throw Failure{fail(Fault::kInvalid, "{} is not a model's name: write one such as llama3.2:3b", quote(model_))};
  const auto port = to_number<std::uint16_t>(port_.value_or("0"));
  if (!port) throw Failure{fail(Fault::kInvalid, "--port takes a number up to 65535, not {}", quote(*port_))};
  return {model_, host_.value_or(ModelServer{}.host), *port};
}

BookRequest ServeFlags::booking() const { return booking_.request(); }

void end_without_model(const std::string& model) {
  end_with_line(Fault::kNotFound, "Could not find LLM model " + quote(model));
}

int llm_command(Arguments& arguments) {
  Listing listing;
  listing.declare(arguments);
  return run_subcommand(
      arguments,
      {{"ps", "List the models that are served", [&](Arguments& words) { return llm_ps(words, listing); }},
       {"serve", "Book GPUs, and become `ollama serve` on them", llm_serve},
       {"attach", "Talk to a model that is served", llm_attach}},
      "ps");
}

}  // namespace gpuyard
