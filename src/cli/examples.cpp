#include "cli/examples.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gpuyard {
namespace {

struct Examples {
  std::string_view command;
  std::string_view lines;
};

// A test checks that every command has one, and that the options in each exist.
constexpr auto kExamples = std::to_array<Examples>({
    {"run", "gpuyard run --wait -- python train.py\ngpuyard run --gpu-memory 8GiB --time 2h -- python eval.py"},
    {"submit",
     "gpuyard submit --time 8h -- python train.py\ngpuyard submit --array 1-30%4 -- python train.py --seed {task}"},
    {"logs", "gpuyard logs -f last\ngpuyard logs e17_4"},
    {"wait", "gpuyard wait e17 e18 && echo both succeeded"},
    {"cancel", "gpuyard cancel e17\ngpuyard cancel --name sweep"},
    {"rerun", "gpuyard rerun --failed e17"},
    {"gpus", "gpuyard gpus"},
    {"queue", "gpuyard queue"},
    {"top", "gpuyard top"},
    {"jobs", "gpuyard jobs --state running\ngpuyard jobs --since 7d --csv > week.csv"},
    {"report",
     "gpuyard report last\ngpuyard report e17 --html e17.html --no-code\ngpuyard report --from nvidia-smi.log"},
    {"profile", "gpuyard profile e17 --seconds 5"},
    {"mark", "gpuyard mark epoch 3"},
    {"export", "gpuyard export e17 > e17.csv"},
    {"waste", "gpuyard waste --since 7d --by account"},
    {"activate", "gpuyard activate --gpus 1\ngpuyard activate --gpus 1 --gpu-memory 4GiB --time 8h"},
    {"deactivate", "gpuyard deactivate"},
    {"status", "gpuyard status"},
    {"attach", "gpuyard attach --count 2"},
    {"detach", "gpuyard detach --index 1"},
    {"config", "gpuyard config gpu-memory 8GiB\ngpuyard config --save"},
    {"shell", "eval \"$(gpuyard shell --init)\""},
    {"init", "eval \"$(gpuyard init -)\""},
    {"reserve", "gpuyard reserve --gpus 2 --from 'tomorrow 09:00' --for 8h"},
    {"extend", "gpuyard extend e17 1h"},
    {"release", "gpuyard release e17"},
    {"llm", "gpuyard llm serve llama3.2 --gpus 1"},
    {"llms", "gpuyard llms ps"},
    {"llm ps", "gpuyard llm ps"},
    {"llm serve", "gpuyard llm serve llama3.2 --gpus 1"},
    {"llm attach", "gpuyard llm attach llama3.2"},
    {"remote", "gpuyard remote -H gpu1,gpu2 devices\ngpuyard remote -H gpu1,gpu2 run --wait -- python train.py"},
    {"remote devices", "gpuyard remote -H gpu1,gpu2 devices"},
    {"remote envs", "gpuyard remote -H gpu1,gpu2 envs"},
    {"remote query", "gpuyard remote -H gpu1,gpu2 query --name sweep --query hostname eid"},
    {"remote run", "gpuyard remote -H gpu1,gpu2 run --wait -- python train.py"},
    {"remote activate", "gpuyard remote -H gpu1,gpu2 activate --gpus 1"},
    {"remote submit", "gpuyard remote -H gpu1,gpu2 submit -- python train.py"},
    {"remote logs", "gpuyard remote -H gpu1,gpu2 logs -f last"},
    {"remote wait", "gpuyard remote -H gpu1,gpu2 wait gpu1:e17"},
    {"remote cancel", "gpuyard remote -H gpu1,gpu2 cancel gpu1:e17"},
    {"remote stop", "gpuyard remote -H gpu1,gpu2 stop gpu1:e17"},
    {"remote jobs", "gpuyard remote -H gpu1,gpu2 jobs --state running"},
    {"remote report", "gpuyard remote -H gpu1,gpu2 report gpu1:e17"},
    {"remote top", "gpuyard remote -H gpu1,gpu2 top"},
    {"remote llm", "gpuyard remote -H gpu1,gpu2 llm ps"},
    {"remote llms", "gpuyard remote -H gpu1,gpu2 llms ps"},
    {"remote llm ps", "gpuyard remote -H gpu1,gpu2 llm ps"},
    {"remote llm serve", "gpuyard remote -H gpu1,gpu2 llm serve llama3.2 --gpus 1"},
    {"remote llm attach", "gpuyard remote -H gpu1,gpu2 llm attach llama3.2"},
    {"remote enforce", "gpuyard remote -H gpu1,gpu2 enforce --max-devices-per-user 4 --dry-run"},
    {"remote monitor", "gpuyard remote -H gpu1,gpu2 monitor --port 8000"},
    {"daemon", "gpuyard daemon --config /etc/gpuyard/gpuyard.toml\ngpuyard daemon --simulate 2x16GiB"},
    {"doctor", "sudo gpuyard doctor"},
    {"health", "gpuyard health\ngpuyard health --xids"},
    {"enforce", "gpuyard enforce --log\ngpuyard enforce --non-env-processes --dry-run"},
    {"reload", "sudo gpuyard reload"},
    {"backup", "sudo gpuyard backup /var/backups/gpuyard.db"},
    {"forget", "sudo gpuyard forget --user alice"},
    {"slurm", "gpuyard slurm weekly --dry-run"},
    {"slurm prolog", "gpuyard slurm prolog    # as the script that Prolog names does"},
    {"slurm epilog", "gpuyard slurm epilog    # as the script that Epilog names does"},
    {"slurm task-epilog", "gpuyard slurm task-epilog    # as the script that TaskEpilog names does"},
    {"slurm no-report", "gpuyard slurm no-report"},
    {"slurm mail", "gpuyard slurm mail -s 'Slurm Job_id=4312 Name=train Ended' alice"},
    {"slurm weekly", "gpuyard slurm weekly --min-hours 10 --dry-run"},
    {"demo", "gpuyard demo"},
    {"version", "gpuyard version"},
    {"envs", "gpuyard envs"},
    {"envs ps", "gpuyard envs ps --format csv"},
    {"envs activate", "gpuyard envs activate --eid editor --pid $$"},
    {"envs deactivate", "gpuyard envs deactivate --pid $$"},
    {"envs config", "gpuyard envs config --job e17 gpus --count 2"},
    {"envs config gpus", "gpuyard envs config --job e17 gpus --count 2"},
    {"envs config name", "gpuyard envs config --job e17 name --name sweep"},
    {"envs config gpu-memory", "gpuyard envs config --job e17 gpu-memory --gpu-memory 8GiB"},
    {"envs find", "gpuyard envs find --pid $$"},
    {"envs query", "gpuyard envs query --query eid username"},
    {"devices", "gpuyard devices"},
    {"devices ps", "gpuyard devices ps --format csv"},
    {"devices attach", "gpuyard devices attach --job e17 --count 1"},
    {"devices detach", "gpuyard devices detach --job e17"},
    {"devices find", "gpuyard devices find --job e17"},
    {"devices query", "gpuyard devices query --query index eids"},
    {"usage", "gpuyard usage snapshot"},
    {"usage snapshot", "gpuyard usage snapshot --type envs"},
    {"usage execute", "gpuyard usage execute < report.json"},
    {"monitor", "gpuyard monitor --port 8000"},
    {"lock", "gpuyard lock python eval.py"},
    {"home", "gpuyard home"},
    {"nvitop-exporter", "nvitop-exporter --port 5050"},
});

}  // namespace

std::string examples_text(std::string_view command) {
  const std::size_t space = command.find(' ');
  if (space != std::string_view::npos) command.remove_prefix(space + 1);
  const auto* found = std::ranges::find(kExamples, command, &Examples::command);
  if (found == kExamples.end()) return "";
  const std::vector<std::string_view> lines = split(found->lines, '\n');
  std::string text = lines.size() == 1 ? "Example:\n" : "Examples:\n";
  for (const std::string_view line : lines) text += fmt::format("  $ {}\n", line);
  return text;
}

}  // namespace gpuyard
