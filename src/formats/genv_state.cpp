#include "formats/genv_state.h"

#include <ctime>

#include "base/indented_json.h"
#include "base/text.h"

namespace gpuyard {
namespace {

constexpr const char* kGenvTimeFormat = "%d/%m/%Y %H:%M:%S";

void describe_genv_time(Json& json, std::string_view key, WallTime& time) {
  std::string text = json.reading() ? "" : genv_time_text(time);
  json(key, text);
  if (!json.reading()) return;
  std::tm parts{.tm_isdst = -1};
  const char* const end = ::strptime(text.c_str(), kGenvTimeFormat, &parts);
  if (end == nullptr || *end != '\0' || parts.tm_year < 70)
    throw Failure{fail(Fault::kInvalid, "'{}' must be a time such as 25/12/2026 10:59:57, not {}", key, quote(text))};
  time = WallTime{std::chrono::seconds{std::mktime(&parts)}};
}

void describe_genv_reading(Json& json, std::string_view key, std::optional<Bytes>& size) {
  std::optional<std::string> text = size ? std::optional{genv_mebibytes_text(*size)} : std::nullopt;
  json(key, text);
  if (!json.reading() || !text) return;
  if (const auto parsed = parse_size(*text)) size = *parsed;
  // Nobody may ask for no memory, but a process can use none.
  if (*text == "0mi") size = Bytes{};
}

/// Its keys come in another order than on our socket.
struct GenvConfigFields {
  EnvironmentConfig& config;
};

void describe(Json& json, GenvConfigFields& fields) {
  json("name", fields.config.name);
  json("gpu_memory", fields.config.gpu_memory);
  json("gpus", fields.config.gpus);
}

/// `{"envs": […]}`
template <class Item>
struct GenvList {
  std::string_view key;
  std::vector<Item>& items;
  bool found = false;
};

template <class Item>
void describe(Json& json, GenvList<Item>& list) {
  std::optional<std::vector<Item>> items;
  if (!json.reading()) items = list.items;
  json(list.key, items);
  if (!items) throw Failure{fail(Fault::kInvalid, "it has no list '{}'", list.key)};
  list.items = std::move(*items);
  list.found = true;
}

struct GenvDocument {
  GenvSnapshot snapshot;
  GenvPart part = GenvPart::kAll;
};

}  // namespace

static void describe(Json& json, GenvEnvironment& environment) {
  GenvConfigFields config{environment.config};
  json("eid", environment.eid);
  json("uid", environment.uid);
  describe_genv_time(json, "creation", environment.creation);
  json("username", environment.username);
  json("config", config);
  json("pids", environment.pids);
  json("kernel_ids", environment.kernel_ids);
}

static void describe(Json& json, GenvAttachment& attachment) {
  json("eid", attachment.eid);
  json("gpu_memory", attachment.gpu_memory);
  describe_genv_time(json, "time", attachment.time);
}

static void describe(Json& json, GenvDevice& device) {
  json("index", device.index);
  describe_genv_reading(json, "total_memory", device.total_memory);
  json("attachments", device.attachments);
}

static void describe(Json& json, GenvProcess::Use& use) {
  json("index", use.index);
  describe_genv_reading(json, "gpu_memory", use.gpu_memory);
}

static void describe(Json& json, GenvProcess& process) {
  json("pid", process.pid);
  json("used_gpu_memory", process.used_gpu_memory);
  json("eid", process.eid);
}

namespace {

void describe(Json& json, GenvDocument& document) {
  const auto add = [&]<class Item>(GenvPart part, std::string_view key, std::vector<Item>& items) {
    GenvList<Item> list{key, items};
    if (document.part == part) describe(json, list);
    if (document.part != GenvPart::kAll) return;
    json(key, list);
    if (!list.found) throw Failure{fail(Fault::kInvalid, "it has no '{}'", key)};
  };
  add(GenvPart::kProcesses, "processes", document.snapshot.processes);
  add(GenvPart::kEnvs, "envs", document.snapshot.envs);
  add(GenvPart::kDevices, "devices", document.snapshot.devices);
}

}  // namespace

std::string write_genv_state(GenvSnapshot snapshot, GenvPart part) {
  return indented_json(to_json(GenvDocument{std::move(snapshot), part}));
}

Result<GenvSnapshot> read_genv_state(std::string_view text, GenvPart part) {
  try {
    return JsonDocument{text}.as(GenvDocument{.part = part}).snapshot;
  } catch (const Failure& failure) {
    return fail(Fault::kInvalid, "this is not what `genv usage snapshot` prints: {}", failure.error.message);
  }
}

std::string genv_time_text(WallTime time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  ::localtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), kGenvTimeFormat, &parts)};
}

std::string genv_mebibytes_text(Bytes size) { return fmt::format("{}mi", size.count >> 20U); }

}  // namespace gpuyard
