#include "cli/reports/speedscope.h"
#include "base/text.h"

namespace gpuyard {
namespace {

struct ScopeFrame {
  std::string name;
  std::optional<std::string> file;
  std::optional<int> line;
};

struct ScopeProfile {
  std::string name;
  double seconds = 0;
  std::vector<std::vector<std::uint32_t>> samples;
  std::vector<double> weights;
};

struct ScopeShared {
  std::vector<ScopeFrame> frames;
};

struct ScopeFile {
  std::string name;
  ScopeShared shared;
  std::vector<ScopeProfile> profiles;
};

void constant(Json& json, std::string_view key, auto value) { json(key, value); }

void describe(Json& json, ScopeFrame& frame) {
  json("name", frame.name);
  json.if_set("file", frame.file);
  json.if_set("line", frame.line);
}

void describe(Json& json, ScopeShared& shared) { json("frames", shared.frames); }

void describe(Json& json, ScopeProfile& profile) {
  constant(json, "type", std::string{"sampled"});
  json("name", profile.name);
  constant(json, "unit", std::string{"seconds"});
  constant(json, "startValue", 0);
  json("endValue", profile.seconds);
  json("samples", profile.samples);
  json("weights", profile.weights);
}

void describe(Json& json, ScopeFile& file) {
  constant(json, "$schema", std::string{"https://www.speedscope.app/file-format-schema.json"});
  constant(json, "exporter", std::string{"gpuyard " GPUYARD_VERSION});
  json("name", file.name);
  json("shared", file.shared);
  json("profiles", file.profiles);
}

}  // namespace

std::string speedscope_json(const Profile& profile, const std::string& name) {
  ScopeFile file{name};
  for (const Frame& frame : profile.frames)
    file.shared.frames.push_back(
        {frame.function, unless_empty(frame.file), frame.line > 0 ? std::optional{frame.line} : std::nullopt});
  // Each stack stands under its kind, which is all that is known of some.
  for (const auto& [kind, kind_name] : names(Activity{}))
    file.shared.frames.push_back({fmt::format("[{}]", kind_name)});
  std::map<std::pair<bool, std::optional<int>>, ScopeProfile> by_threads;
  for (const ProfileSlice& slice : profile.slices) {
    for (const StackSample& sample : slice.samples) {
      const Stack& stack = profile.stacks[sample.stack];
      ScopeProfile& threads = by_threads[{sample.of.worker, sample.of.rank}];
      threads.name = (sample.of.rank ? fmt::format("rank {}, ", *sample.of.rank) : "") +
                     (sample.of.worker ? "workers" : "main thread");
      threads.samples.push_back({static_cast<std::uint32_t>(profile.frames.size() + raw(stack.kind))});
      std::ranges::copy(stack.frames, std::back_inserter(threads.samples.back()));
      threads.weights.push_back(sample.seconds);
      threads.seconds += sample.seconds;
    }
  }
  for (auto& [key, threads] : by_threads) file.profiles.push_back(std::move(threads));
  return to_json(std::move(file)) + "\n";
}

}  // namespace gpuyard
