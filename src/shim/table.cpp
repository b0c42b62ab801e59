#include "shim/table.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "model/gpu.h"
#include "model/smi_table.h"

namespace gpuyard::shim {
namespace {

constexpr std::string_view kNoProcesses = "No running processes found";

using Lines = std::span<const std::string_view>;

/// Line numbers in one of the table's boxes. All are 0 if the table has no such box.
struct Box {
  std::size_t top = 0;
  std::size_t body = 0;  // After the heading's `|===|`.
  std::size_t end = 0;   // After the last border.
};

Box find_box(Lines lines, std::string_view title) {
  const auto starting = [&](std::size_t from, std::string_view start) {
    while (from < lines.size() && !lines[from].starts_with(start)) ++from;
    return from;
  };
  const std::size_t heading = starting(0, title);
  Box box{.top = std::max<std::size_t>(heading, 1) - 1, .body = starting(heading, "|==") + 1};
  if (box.body >= lines.size()) return {};
  box.end = box.body;
  while (box.end < lines.size() && (lines[box.end].starts_with('|') || lines[box.end].starts_with('+'))) ++box.end;
  return box;
}

/// A process's name can break its row into lines of any kind, so this box runs to its border.
Box find_process_box(Lines lines) {
  Box box = find_box(lines, "| Processes:");
  if (box.end == 0) return box;
  box.end = box.body;
  while (box.end < lines.size() && !lines[box.end].starts_with("+--")) ++box.end;
  return box;
}

std::optional<std::uint64_t> mebibytes_in(std::string_view text) {
  text = trim(text);
  return text.ends_with("MiB") ? to_number<std::uint64_t>(text.substr(0, text.size() - 3)) : std::nullopt;
}

/// The rows about one card or MIG instance.
struct Block {
  Lines rows;
  std::optional<Place> place;
  std::optional<int> gpu_instance;
  std::optional<int> compute_instance;
  std::size_t memory_row = 0;
  std::string_view memory;  // Its cell: `  19818MiB /  81559MiB `.
};

std::vector<Block> blocks_in(Lines lines, Box box, bool of_instances) {
  std::vector<Block> blocks;
  for (std::size_t first = box.body, line = first; line < box.end; ++line) {
    if (!lines[line].starts_with('+')) continue;
    Block block{.rows = lines.subspan(first, line - first), .memory_row = of_instances ? 0U : 1U};
    first = line + 1;
    if (block.rows.empty()) continue;
    const auto words = split(table_cell(block.rows[0], 0), ' ');
    const auto number = [&](std::size_t word) {
      return word < words.size() ? to_number<int>(words[word]) : std::nullopt;
    };
    if (block.memory_row < block.rows.size()) block.memory = table_cell(block.rows[block.memory_row], 1);
    if (number(0)) block.place = Place{*number(0), of_instances ? number(3) : std::nullopt};
    if (of_instances) {
      block.gpu_instance = number(1);
      block.compute_instance = number(2);
      // The memory of a GPU instance is printed beside its first compute instance only.
      if (trim(block.memory).empty() && !blocks.empty()) block.memory = blocks.back().memory;
    }
    blocks.push_back(block);
  }
  return blocks;
}

struct ProcessRow {
  int index = 0;
  std::optional<int> gpu_instance;
  std::optional<int> compute_instance;
  Pid pid{};
  std::optional<std::uint64_t> mebibytes;
};

/// The columns GI and CI came with R450.
bool has_instance_columns(Lines lines, Box box) {
  return std::ranges::any_of(lines.subspan(box.top, box.body - box.top),
                             [](std::string_view line) { return line.find(" GI ") != std::string_view::npos; });
}

std::optional<ProcessRow> read_process_row(std::string_view line, bool with_instances) {
  line = trim(line);
  if (line.size() < 2 || !line.starts_with('|') || !line.ends_with('|')) return std::nullopt;
  const auto words = split(line.substr(1, line.size() - 2), ' ');
  const std::size_t pid_word = with_instances ? 3 : 1;
  if (words.size() < pid_word + 3) return std::nullopt;
  const auto index = to_number<int>(words[0]);
  const auto pid = to_number<std::int32_t>(words[pid_word]);
  if (!index || !pid) return std::nullopt;
  // Every context takes some memory. In a container, a driver that cannot find the process by its PID says 0.
  const auto mebibytes = mebibytes_in(words.back());
  return ProcessRow{*index, with_instances ? to_number<int>(words[1]) : std::nullopt,
                    with_instances ? to_number<int>(words[2]) : std::nullopt, Pid{*pid},
                    mebibytes == 0 ? std::nullopt : mebibytes};
}

/// Nothing if the box neither lists processes nor says that there are none.
std::optional<std::vector<ProcessRow>> read_processes(Lines lines) {
  const Box box = find_process_box(lines);
  const bool with_instances = has_instance_columns(lines, box);
  std::vector<ProcessRow> rows;
  bool says_none = false;
  for (const std::string_view line : lines.subspan(box.body, box.end - box.body)) {
    if (const auto row = read_process_row(line, with_instances)) rows.push_back(*row);
    says_none |= line.find(kNoProcesses) != std::string_view::npos;
  }
  return rows.empty() && !says_none ? std::nullopt : std::optional{rows};
}

/// Whether a card holds more memory than any driver reserves, though no process is listed on it.
bool hides_processes(Lines lines, int index, const std::vector<ProcessRow>& rows) {
  if (std::ranges::count(rows, index, &ProcessRow::index) > 0) return false;
  return std::ranges::any_of(blocks_in(lines, find_box(lines, "| NVIDIA-SMI"), false), [&](const Block& card) {
    const auto used = mebibytes_in(card.memory.substr(0, card.memory.find('/')));
    return card.place == Place{index} && used && Bytes{*used << 20U} > kLargestReserve;
  });
}

/// A sum with an unknown term is unknown.
void add_to(std::optional<std::uint64_t>& sum, std::optional<std::uint64_t> term) {
  sum = sum && term ? std::optional{*sum + *term} : std::nullopt;
}

/// Keeps the slash and the right edge where they are, if the figures leave room for that.
std::string memory_cell(std::string_view cell, const Share& share) {
  const std::size_t slash = cell.find(" / ");
  if (slash == std::string_view::npos) return std::string{cell};
  const std::string used = with_figure(trim(cell.substr(0, slash)), share, MemoryFigure::kUsed, "N/A");
  const std::string total = with_figure(trim(cell.substr(slash + 3)), share, MemoryFigure::kTotal, "N/A");
  const std::size_t edge = std::max(cell.find_last_not_of(' ') + 1, slash + 3);
  const std::string figures = fmt::format("{} / {:>{}}", used, total, edge - slash - 3);
  return fmt::format("{:<{}}", fmt::format("{:>{}}", figures, edge), cell.size());
}

std::string joined(Lines lines) {
  std::string text;
  for (const std::string_view line : lines) text += line;
  return text;
}

std::string shown_blocks(Lines lines, Box box, bool of_instances, const View& view, const Shares& shares) {
  std::string text;
  for (const Block& block : blocks_in(lines, box, of_instances)) {
    if (block.place && !view.shows(*block.place)) continue;
    const auto share = block.place ? shares.find(*block.place) : shares.end();
    for (std::size_t number = 0; number < block.rows.size(); ++number) {
      std::string row{block.rows[number]};
      const std::string_view cell = table_cell(row, 1);
      if (number == block.memory_row && block.place && !cell.empty()) {
        row.replace(static_cast<std::size_t>(cell.data() - row.data()), cell.size(),
                    share == shares.end() ? std::string{block.memory} : memory_cell(block.memory, share->second));
      }
      text += row;
    }
    text += lines[box.end - 1];  // Borders within a GPU instance are open.
  }
  return text;
}

std::string shown_processes(Lines lines, Box box, const View& view) {
  const bool with_instances = has_instance_columns(lines, box);
  const Lines rows = lines.subspan(box.body, box.end - box.body);
  std::string text;
  for (const std::string_view line : rows) {
    const auto row = read_process_row(line, with_instances);
    if (row && view.shows({row->index}) && view.owns(row->pid)) text += line;
  }
  if (!text.empty() || view.lists_host_pids || !read_processes(lines)) return text;
  const std::size_t width = std::max<std::size_t>(trim(lines[box.body - 1]).size(), 4);
  return fmt::format("|  {:<{}}|\n", kNoProcesses, width - 4);
}

}  // namespace

Usage usage_in_table(std::string_view table, const View& view) {
  const auto lines = lines_of(table);
  const auto processes = view.lists_host_pids ? std::nullopt : read_processes(lines);
  Usage usage{.processes_hidden = !processes && find_process_box(lines).end != 0};
  const auto used_on = [&](int index, const Block* instance) {
    std::optional<std::uint64_t> sum;
    if (!processes) return sum;
    if (hides_processes(lines, index, *processes)) {
      usage.processes_hidden = true;
      return sum;
    }
    sum = 0;
    for (const ProcessRow& row : *processes) {
      const bool within = instance == nullptr || (row.gpu_instance == instance->gpu_instance &&
                                                  row.compute_instance == instance->compute_instance);
      if (row.index == index && within && view.owns(row.pid)) add_to(sum, row.mebibytes);
    }
    return sum;
  };
  const std::vector<Block> instances = blocks_in(lines, find_box(lines, "| MIG devices:"), true);
  std::set<std::pair<int, std::optional<int>>> counted_instances;
  for (const auto& [place, fraction] : view.fractions) {
    const auto found = std::ranges::find(instances, std::optional{place}, &Block::place);
    const Block* instance = found == instances.end() ? nullptr : &*found;
    std::optional<std::uint64_t> total;
    if (fraction) {
      total = fraction->count / (1_MiB).count;
      const Share share{total, used_on(place.index, instance)};
      usage.shares[place] = share;
      usage.over_limit |= share.used > total;
    } else if (instance != nullptr) {
      const bool is_new = counted_instances.emplace(place.index, instance->gpu_instance).second;
      total = is_new ? mebibytes_in(instance->memory.substr(instance->memory.find('/') + 1)) : 0;
    }
    // A card stands for the instances of it that are held.
    if (place.slot)
      add_to(usage.shares.try_emplace({place.index}, Share{0, used_on(place.index, nullptr)}).first->second.total,
             total);
  }
  return usage;
}

std::string rewrite_table(std::string_view table, const View& view, const Shares& shares) {
  const auto all = lines_of(table);
  const Lines lines = all;
  std::string text;
  std::size_t next = 0;
  const auto copy_up_to = [&](std::size_t line) { text += joined(lines.subspan(next, line - next)); };
  const auto replace_body = [&](Box box, const std::string& body) {
    copy_up_to(box.body);
    text += body;
    next = box.end;
  };
  if (const Box cards = find_box(lines, "| NVIDIA-SMI"); cards.end != 0)
    replace_body(cards, shown_blocks(lines, cards, false, view, shares));
  if (const Box instances = find_box(lines, "| MIG devices:"); instances.top > next) {
    if (const std::string body = shown_blocks(lines, instances, true, view, shares); !body.empty()) {
      replace_body(instances, body);
    } else {
      copy_up_to(instances.top - 1);  // Without the blank line before it.
      next = instances.end;
    }
  }
  if (const Box processes = find_process_box(lines); processes.body > next)
    replace_body(processes, shown_processes(lines, processes, view));
  copy_up_to(lines.size());
  return text;
}

}  // namespace gpuyard::shim
