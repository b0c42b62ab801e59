#include "shim/frame.h"

#include <algorithm>
#include <array>

#include "base/system.h"
#include "base/text.h"
#include "model/pid_translation.h"
#include "shim/details.h"
#include "shim/table.h"

namespace gpuyard::shim {
namespace {

/// As the real tool says it.
RealTool::Output no_devices() { return {"No devices were found\n", 6}; }

/// A question to the real tool on the way to the answer has failed, so its complaint is the answer.
struct Setback {
  RealTool::Output output;
};

/// The numbers that a program may mean by `--id`, each with nvidia-smi's index of that card.
using Numbering = std::map<int, int>;

/// Fills `machines` with gpuyard's numbers.
View locate(const RealTool& tool, const Holding& holding, Numbering& machines) {
  std::map<std::string, Place> places;
  RealTool::Output list;
  if (!std::ranges::all_of(holding.gpus, [](const Holding::Gpu& gpu) { return gpu.index.has_value(); })) {
    list = tool.run(std::array{std::string{"-L"}});
    places = places_in_list(list.text);
  }
  View view;
  for (const Holding::Gpu& gpu : holding.gpus) {
    if (gpu.index) {
      view.fractions[{*gpu.index}] = gpu.fraction;
    } else if (const auto found = places.lower_bound(gpu.uuid);
               found != places.end() && found->first.starts_with(gpu.uuid)) {
      view.fractions[found->second] = gpu.fraction;
      if (gpu.machines_index) machines[*gpu.machines_index] = found->second.index;
    } else if (list.status != 0) {
      throw Setback{list};
    }
  }
  view.card_count = view.cards().size();
  return view;
}

/// Programs ask for GPU 0 when they mean CUDA's first. The numbers that the view shows come first all the same.
std::vector<int> cards_meant(const std::vector<int>& numbers, const View& view, const Numbering& machines) {
  Numbering shown;
  Numbering cudas;
  for (const int index : view.cards()) {
    shown[index] = index;
    cudas.emplace(static_cast<int>(cudas.size()), index);
  }
  for (const Numbering& numbering : {shown, machines, cudas}) {
    if (!std::ranges::all_of(numbers, [&](int number) { return numbering.contains(number); })) continue;
    std::vector<int> cards;
    std::ranges::transform(numbers, std::back_inserter(cards), [&](int number) { return numbering.at(number); });
    return cards;
  }
  return numbers;
}

std::vector<int> numbers_in(std::string_view list, char separator) {
  std::vector<int> numbers;
  for (const std::string_view word : split(list, separator)) numbers.push_back(to_number<int>(word).value_or(-1));
  return numbers;
}

/// Keeps the cards that the user's `--id` names.
void narrow(View& view, const RealTool& tool, const std::string& ids, const Numbering& machines) {
  std::vector<int> named;
  const auto is_index = [](std::string_view id) { return id.size() <= 3 && to_number<unsigned>(id); };
  if (std::ranges::all_of(split(ids, ','), is_index)) {
    named = cards_meant(numbers_in(ids, ','), view, machines);
  } else {
    // Only the real tool knows serial numbers and every spelling of a bus ID.
    auto found = tool.run(std::to_array<std::string>({"--query-gpu=index", "--format=csv,noheader", "--id=" + ids}));
    if (found.status != 0) throw Setback{found};
    named = numbers_in(found.text, '\n');
  }
  std::erase_if(view.fractions, [&](const auto& held) { return std::ranges::count(named, held.first.index) == 0; });
}

std::string id_option(const View& view) {
  std::vector<std::string> indices;
  for (const int index : view.cards()) indices.push_back(std::to_string(index));
  return "--id=" + join(indices, ",");
}

/// Whether the answer has figures that only the table's processes and MIG instances can give.
bool needs_table(const Question& question, const View& view, std::string_view answer) {
  if (!view.has_parts()) return false;
  if (question.format == Format::kDetails)
    return answer.find("FB Memory Usage") != std::string_view::npos ||
           answer.find("<fb_memory") != std::string_view::npos;
  return question.format == Format::kGpuQuery && std::ranges::any_of(question.csv.fields, [&](const auto& field) {
           return field == "memory.used" || field == "memory.free" || (field == "memory.total" && view.has_instances());
         });
}

/// Whether this is a container in which the driver is too old to translate the PIDs that it lists.
bool lists_host_pids(const RealTool& tool, const View& view) {
  if (!in_nested_pid_namespace()) return false;
  const auto answer =
      tool.run(std::to_array<std::string>({"--query-gpu=driver_version", "--format=csv,noheader", id_option(view)}));
  const std::string_view version = trim(std::string_view{answer.text}.substr(0, answer.text.find('\n')));
  return to_number<int>(version.substr(0, version.find('.'))) && !pid_translation(version, true).lists;
}

std::string rewritten(const Question& question, const RealTool::Output& real, const View& view, const Shares& shares) {
  if (question.format == Format::kTable) return rewrite_table(real.text, view, shares);
  if (question.format == Format::kList) return rewrite_list(real.text, view);
  if (question.format == Format::kDetails) return rewrite_details(real.text, view, shares);
  // Complaints come on stdout, where they would pass for rows.
  if (real.status != 0) return real.text;
  if (question.format == Format::kGpuQuery) return rewrite_gpu_query(real.text, question.csv, view, shares);
  return rewrite_process_query(real.text, question.csv, view, question.pid_added);
}

}  // namespace

ViewFrame make_frame(const RealTool& tool, const Question& question, const Holding& holding,
                     const HoldingSource& source) try {
  Numbering machines;
  View view = locate(tool, holding, machines);
  view.owns = [&](Pid pid) {
    return !view.lists_host_pids && (std::ranges::count(holding.members, pid) > 0 || source.is_marked(pid));
  };
  if (view.fractions.empty()) return {no_devices()};
  const std::string all = id_option(view);
  if (question.ids) narrow(view, tool, *question.ids, machines);
  if (view.fractions.empty()) {
    return {no_devices(), fmt::format("this environment has no GPU {}: use {}, or see every GPU with `gpuyard gpus`",
                                      quote(*question.ids), all)};
  }

  std::vector<std::string> words = question.words;
  if (question.format != Format::kList) words.insert(words.begin(), id_option(view));
  const RealTool::Output real = tool.run(words);
  const bool is_table = question.format == Format::kTable;
  std::string table = is_table ? real.text : "";
  if (needs_table(question, view, real.text)) table = tool.run(std::array{id_option(view)}).text;
  const bool shows_processes = question.format != Format::kList && question.format != Format::kGpuQuery;
  if (real.status == 0 && (shows_processes || !table.empty())) view.lists_host_pids = lists_host_pids(tool, view);
  const Usage usage = usage_in_table(table, view);

  ViewFrame frame{{rewritten(question, real, view, usage.shares), real.status}};
  if (is_table && usage.over_limit) {
    frame.text +=
        fmt::format("\nWARNING: The GPU memory usage for this environment has exceeded the set capacity of {}\n\n",
                    printable(holding.capacity));
  }
  if (usage.processes_hidden && view.has_parts()) {
    frame.note =
        "nvidia-smi lists no processes of this PID namespace, so this environment's memory use is unknown: in a "
        "container, use --pid host";
  }
  return frame;
} catch (const Setback& setback) {
  return {setback.output};
}

}  // namespace gpuyard::shim
