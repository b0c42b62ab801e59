#include "formats/logs/home_made.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "formats/logs/lines.h"
#include "formats/logs/times.h"

namespace gpuyard {
namespace {

/// After every name that a tool writes.
constexpr std::size_t kHomeMadeRank = 1000;

/// The first of each line stands for the others.
constexpr auto kSynonyms = std::to_array<std::string_view>({
    "gpu gpus cuda nvidia nvml nv smi graphics device card",
    "host cpu system sys swap disk process proc rss",
    "ram",
    "vram fb framebuffer gmem gpumem gpumemory vmem",
    "memory mem",
    "util utilization utilisation utilize utilized utili utl",
    "load",
    "usage use busy",
    "used consumed occupied",
    "total capacity size",
    "free available avail",
    "percent pct perc percentage",
    "power pwr watt watts wattage",
    "draw consumption drawn",
    "limit cap",
    "temp temperature",
    "clock clocks clk freq frequency",
    "sm core compute gr",
    "index id idx num number no nr",
    "name model",
    "uuid",
    "node server machine hostname nodename container pod instance worker rank",
    "time timestamp ts datetime stamp t elapsed wall walltime unix unixtime relative rel since start sample iso local",
    "date",
    "_ avg mean average current cur instant now rate in of value val stats",
});

constexpr auto kWrittenUnits = std::to_array<std::pair<std::string_view, std::string_view>>(
    // Scripts divide by 1024 and write GB.
    {{"b", "B"},
     {"bytes", "B"},
     {"kb", "KiB"},
     {"kib", "KiB"},
     {"mb", "MiB"},
     {"mib", "MiB"},
     {"gb", "GiB"},
     {"gib", "GiB"},
     {"w", "W"},
     {"mw", "mW"},
     {"c", "C"},
     {"celsius", "C"},
     {"degc", "C"},
     {"mhz", "MHz"},
     {"ratio", "0-1"},
     {"fraction", "0-1"},
     {"frac", "0-1"}});

/// `Used` does after `mem`, and `Util` after `GPU`. The capitals in `MiB`, `mW` and `MHz` start none.
bool starts_word(std::string_view rest, std::string_view word) {
  const auto is_small = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  if (is_digit(rest[0]) != is_digit(word.back())) return true;
  if (is_small(rest[0]) || is_digit(rest[0]) || word.size() == 1 || (rest[0] == 'B' && word.size() == 2)) return false;
  return is_small(word.back()) || (rest.size() > 2 && is_small(rest[1]) && is_small(rest[2]));
}

/// `gpuMemUsed (MiB)` is gpu, mem, used and mib. A percent sign is a word.
std::vector<std::string> words_of_name(std::string_view name) {
  std::vector<std::string> words;
  std::string word;
  const auto end_word = [&] {
    if (!word.empty()) words.push_back(lower_case(std::exchange(word, {})));
  };
  for (std::size_t at = 0; at < name.size(); ++at) {
    const auto letter = static_cast<unsigned char>(name[at]);
    if (std::isalnum(letter) == 0 || (!word.empty() && starts_word(name.substr(at), word))) end_word();
    if (std::isalnum(letter) != 0) word += name[at];
    if (letter == '%') words.emplace_back("percent");
  }
  end_word();
  return words;
}

const std::map<std::string_view, std::string_view>& synonyms() {
  static const auto known = [] {
    std::map<std::string_view, std::string_view> all;
    for (const std::string_view line : kSynonyms) {
      const auto words = split(line, ' ');
      for (const std::string_view word : words) all.emplace(word, words[0]);
    }
    return all;
  }();
  return known;
}

/// What the words of one name say.
class HomeMadeName {
 public:
  explicit HomeMadeName(std::string_view name) {
    // `GPU Load: 10` has its value in it.
    is_plain_ = name.find(": ") == name.npos && name.find('=') == name.npos;
    for (const std::string& word : words_of_name(name)) take(word);
    if (has("vram") || (has("ram") && has("gpu"))) ideas_.insert(ideas_.end(), {"gpu", "memory"});
    if (has("ram") && !has("gpu")) ideas_.emplace_back("host");
    std::erase_if(ideas_, [](std::string_view idea) { return idea == "_" || idea == "vram" || idea == "ram"; });
  }

  [[nodiscard]] bool has(std::string_view idea) const { return std::ranges::count(ideas_, idea) > 0; }

  /// `follows_gpu` says whether a name that is of nothing in particular, such as `memory`, is of the GPU.
  [[nodiscard]] std::optional<LogColumn> column(const LogColumn& original, bool follows_gpu) const {
    if (is_plain_ && says("name", "host") && has("host") && lower_case(original.written).starts_with("host"))
      return taken_for("node", original);
    if (!is_plain_ || has("host")) return std::nullopt;
    std::string_view name = label();
    if (name.empty() && (has("gpu") || follows_gpu || has("power"))) name = reading(follows_gpu);
    if (name.empty()) return std::nullopt;
    LogColumn column = taken_for(name, original);
    // The more that a name says, the surer it is.
    column.rank += (has("gpu") ? 0U : 2U) + (has("used") || has("util") || has("draw") ? 0U : 1U);
    column.gpu = gpu_;
    const std::string_view unit = has("percent") ? "%" : std::string_view{unit_};
    if ((!unit.empty() && !column.set_unit(unit)) ||
        (gpu_ && column.role < Role::kReading && column.role != Role::kName))
      return std::nullopt;
    return column;
  }

 private:
  void take(const std::string& word) {
    const auto* unit = std::ranges::find(kWrittenUnits, word, &std::pair<std::string_view, std::string_view>::first);
    if (const auto known = synonyms().find(word); known != synonyms().end()) {
      ideas_.push_back(known->second);
      if (word.starts_with("watt")) unit_ = "W";
    } else if (unit != kWrittenUnits.end()) {
      unit_ = unit->second;
    } else if (time_unit_named(word)) {
      unit_ = word;
    } else if (word.size() > 3 && word.starts_with("gpu") && synonyms().contains(word.substr(3))) {
      ideas_.insert(ideas_.end(), {"gpu", synonyms().at(word.substr(3))});
    } else if (word.size() <= 2 && starts_with_digit(word) && !gpu_) {
      gpu_ = to_number<int>(word);
    } else {
      is_plain_ = false;
    }
  }

  /// Whether it has `needed`, and beside that only ideas of `allowed`.
  [[nodiscard]] bool says(std::string_view needed, std::string_view allowed) const {
    const auto others = split(allowed, ' ');
    return has(needed) && std::ranges::all_of(ideas_, [&](std::string_view idea) {
             return idea == needed || std::ranges::count(others, idea) > 0;
           });
  }

  [[nodiscard]] std::string_view label() const {
    if (says("time", "date") || (ideas_.empty() && unit_.starts_with("sec"))) return "time";
    if (says("index", "gpu") || (says("gpu", "") && !gpu_ && unit_.empty())) return "gpu";
    if (says("uuid", "gpu")) return "uuid";
    if (says("node", "name index")) return "node";
    return says("name", "gpu") && has("gpu") ? "name" : "";
  }

  [[nodiscard]] std::string_view reading(bool follows_gpu) const {
    if (says("memory", "gpu total limit") && (has("total") || has("limit"))) return "memory.total";
    if (says("memory", "gpu free") && has("free")) return "memory.free";
    if (says("memory", "gpu used usage")) return "memory.used";
    if (!has("gpu") && !follows_gpu && !says("power", "draw limit")) return "";
    if (says("power", "gpu limit") && has("limit")) return "power.limit";
    if (says("power", "gpu draw usage used") || (says("gpu", "") && unit_.ends_with('W'))) return "power.draw";
    if (says("temp", "gpu sm")) return "temperature.gpu";
    if (says("clock", "gpu sm") && (has("gpu") || has("sm"))) return "clocks.sm";
    constexpr std::string_view kOfLoad = "gpu sm util load usage percent";
    const bool is_load =
        says("util", kOfLoad) || (says("gpu", kOfLoad) && (has("load") || has("usage") || has("percent")));
    return is_load ? "utilization.gpu" : "";
  }

  std::vector<std::string_view> ideas_;
  std::string unit_;
  std::optional<int> gpu_;
  bool is_plain_;
};

/// `memory_used` is not nvidia-smi's `memory.used`: it may be in any unit, and of the host. Beside a home-made load,
/// `memory_used_bytes` is not our series' RAM either.
bool resembles_by_chance(const LogColumn& column, bool has_home_made_load) {
  if (column.name == info(Channel::kMemoryUsed).column) return has_home_made_load;
  return (column.name.starts_with("memory.") || column.name == "power.draw") &&
         column.written.find('.') == std::string::npos;
}

}  // namespace

bool mentions_a_machine(std::string_view text) {
  const std::string lower = lower_case(text);
  return std::ranges::any_of(std::array{"node", "host", "server", "machine"},
                             [&](const char* word) { return lower.find(word) != std::string::npos; });
}

LogColumn taken_for(std::string_view name, const LogColumn& original) {
  LogColumn column = column_named(name);
  column.written = original.written;
  column.gpu = original.gpu;
  column.rank = kHomeMadeRank;
  column.is_home_made = true;
  return column;
}

void read_home_made_names(std::span<LogColumn> columns) {
  std::vector<HomeMadeName> names;
  for (const LogColumn& column : columns) names.emplace_back(column.written);
  // In `cpu, memory, gpu_util, mem_used`, each memory is that of what was named last.
  bool follows_gpu = std::ranges::none_of(names, [](const HomeMadeName& name) { return name.has("host"); });
  const bool is_dmon = std::ranges::count(columns, "sm", &LogColumn::written) > 0;
  bool has_home_made_load = false;
  for (std::size_t at = 0; follows_gpu && at < columns.size(); ++at) {
    const auto meaning = columns[at].role == Role::kUnknown ? names[at].column(columns[at], true) : std::nullopt;
    has_home_made_load |= meaning && meaning->is_load();
  }
  for (std::size_t at = 0; at < columns.size(); ++at) {
    if (resembles_by_chance(columns[at], has_home_made_load)) columns[at] = {.written = columns[at].written};
    if (names[at].has("gpu") || names[at].has("host")) follows_gpu = !names[at].has("host");
    if (columns[at].role < Role::kUseless || (is_dmon && columns[at].role == Role::kUseless)) continue;
    if (auto column = names[at].column(columns[at], follows_gpu)) columns[at] = std::move(*column);
  }
}

}  // namespace gpuyard
