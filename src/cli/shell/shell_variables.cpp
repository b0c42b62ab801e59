#include "cli/shell/shell_variables.h"

#include <cstdlib>

#include "base/child.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/booking/booking.h"
#include "cli/genv/refusal.h"

namespace gpuyard {
namespace {

// Exported, so that a child shell can leave what it inherited. Being a variable itself, it nests.
constexpr const char* kUndoVariable = "GPUYARD_UNDO";
constexpr const char* kShellsDevices = "CUDA_VISIBLE_DEVICES";

/// The change that would bring back the variable as it is now.
std::string change_back(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? name : name + "=" + value;
}

/// How to take one environment's changes back. Written as fields of `LENGTH:TEXT,`, which hold any bytes.
struct UndoRecord {
  std::string job;
  std::string shims;  // The folder that was added to the PATH, if any. The rest of the PATH stays as others leave it.
  std::vector<std::string> changes;

  /// Nothing if the variables came from `gpuyard run`, which keeps no record.
  static std::optional<UndoRecord> current() {
    const std::string text = environment_variable(kUndoVariable).value_or("");
    std::vector<std::string> fields;
    for (std::size_t at = 0; at < text.size();) {
      const std::size_t colon = text.find(':', at);
      const auto length = to_number<std::size_t>(std::string_view{text}.substr(at, colon - at));
      if (colon == std::string::npos || !length || *length >= text.size() - colon - 1) return std::nullopt;
      fields.push_back(text.substr(colon + 1, *length));
      at = colon + *length + 2;
    }
    if (fields.size() < 2 || fields[0] != environment_variable(kJobVariable)) return std::nullopt;
    return UndoRecord{fields[0], fields[1], {fields.begin() + 2, fields.end()}};
  }

  /// All that any grant sets, for a shell that has no record.
  static UndoRecord assumed() {
    UndoRecord record{.shims = shim_folder(),
                      .changes = {kJobVariable, kJobUrlVariable, kDaemonVariable, kShellsDevices, kDevicesVariable,
                                  kUuidsVariable, kOllamaVulkanVariable, "GENV_SHELL", "GENV_ENVIRONMENT_ID",
                                  "GENV_ENVIRONMENT_NAME", "GENV_GPUS", "GENV_GPU_MEMORY"}};
    std::ranges::move(framework_changes({}), std::back_inserter(record.changes));
    if (const auto gpus = slurm_gpus()) record.changes.push_back(kShellsDevices + ("=" + join(*gpus, ",")));
    if (const auto gpus = inherited_gpus(); !gpus.empty())
      record.changes.push_back(kShellsDevices + ("=" + join(gpus, ",")));
    return record;
  }

  void remember(const std::string& name) {
    if (name == "PATH") {
      shims = shim_folder();
    } else if (std::ranges::count(changes, name, variable_name) == 0) {
      changes.push_back(change_back(name));
    }
  }

  void save() const {
    std::string text = fmt::format("{}:{},{}:{},", job.size(), job, shims.size(), shims);
    for (const std::string& change : changes) text += fmt::format("{}:{},", change.size(), change);
    ::setenv(kUndoVariable, text.c_str(), 1);
  }
};

bool make_changes(const std::vector<std::string>& changes, std::optional<UndoRecord> record) {
  bool any = false;
  for (const std::string& change : changes) {
    const std::string name{variable_name(change)};
    if (record) record->remember(name);
    any = any || (name != "PATH" && change_back(name) != change);
    change_variable(change);
  }
  if (record) record->save();
  return any;
}

void drop_from_path(const std::string& folder) {
  std::string path = ":" + environment_variable("PATH").value_or("") + ":";
  const std::size_t at = path.find(":" + folder + ":");
  if (at == std::string::npos) return;
  path.erase(at, folder.size() + 1);
  ::setenv("PATH", path.substr(1, path.size() - 2).c_str(), 1);
}

}  // namespace

std::optional<Target> named_environment() {
  // An eid comes back into use, while a job's id does not.
  if (auto id = environment_variable(kJobVariable)) return Target{.id = std::move(id)};
  if (auto eid = environment_variable("GENV_ENVIRONMENT_ID")) return Target{.eid = std::move(eid)};
  return std::nullopt;
}

std::optional<Grant> own_environment_in(const Result<std::string>& reply) {
  if (!reply && reply.error().fault == Fault::kNotFound) return std::nullopt;
  if (!reply) throw Failure{reply.error()};
  auto grant = from_json<Grant>(*reply);
  if (!grant.environment || (grant.environment->uid != own_uid() && own_uid() != kRoot)) return std::nullopt;
  return grant;
}

std::optional<Grant> live_environment(Client& client) {
  const auto target = named_environment();
  return target ? own_environment_in(client.ask(EnvironmentRequest{*target})) : std::nullopt;
}

Grant required_environment(Client& client) {
  if (auto grant = live_environment(client)) return std::move(*grant);
  if (!named_environment()) end_with_line(Fault::kNotFound, kNotActiveLine);
  end_with_line(Fault::kNotFound, kNotActiveLine,
                "this shell's environment has ended; `gpuyard activate` starts a new one");
}

std::string attached_labels(const EnvironmentStatus& environment) {
  std::vector<std::string> labels;
  labels.reserve(environment.gpus.size());
  for (const Attachment& gpu : environment.gpus) labels.push_back(gpu_label(gpu.index, gpu.mig_slot));
  return join(labels, ",");
}

std::string fingerprint_of(const Grant& grant) {
  return std::to_string(std::hash<std::string>{}(join(grant.variables, "\n") + join(grant.defaults, "\n")));
}

void enter_environment(const Grant& grant, ShellCode& code) {
  std::vector<std::string> changes = variable_changes(grant);
  changes.emplace_back("GENV_SHELL=1");
  // A shell that becomes a holder of what it inherited is still only one step from the outside.
  const bool same = environment_variable(kJobVariable) == grant.id;
  make_changes(changes,
               same ? UndoRecord::current() : UndoRecord{.job = grant.id, .changes = {change_back(kUndoVariable)}});
  code.keep("_gpuyard_seen", fingerprint_of(grant));
}

bool follow_environment(const Grant& grant, ShellCode& code) {
  code.keep("_gpuyard_seen", fingerprint_of(grant));
  return make_changes(variable_changes(grant), UndoRecord::current());
}

void restore_shims(const Grant& grant) {
  std::vector<std::string> changes = variable_changes(grant);
  std::erase_if(changes, [](const std::string& change) { return !change.starts_with("PATH="); });
  make_changes(changes, UndoRecord::current());
}

void leave_environment(Leaving how, ShellCode& code) {
  const auto kept = UndoRecord::current();
  const UndoRecord record = kept ? *kept : UndoRecord::assumed();
  for (const std::string& change : record.changes) change_variable(change);
  for (const char* engine : {"", "/for-docker", "/for-podman"}) {
    if (!record.shims.empty()) drop_from_path(record.shims + engine);
  }
  if ((how == Leaving::kUnawares || !kept) && std::getenv(kShellsDevices) == nullptr) {
    ::setenv(kShellsDevices, "", 1);
    ::setenv(kOllamaVulkanVariable, "0", 1);
  }
  code.keep("_gpuyard_seen", "");
  code.call("_gpuyard_unmark");
}

}  // namespace gpuyard
