// What people type, or hand over as files.

#include <cstdlib>

#include "base/text.h"
#include "cli/llm/llm.h"
#include "cli/top/view.h"
#include "formats/config.h"
#include "formats/genv_folder.h"
#include "formats/gres_order.h"
#include "formats/host_list.h"
#include "formats/link_template.h"
#include "formats/logs/log.h"
#include "insight/diagnosis.h"
#include "insight/summary.h"
#include "model/tasks.h"
#include "parser.h"
#include "shim/container_gpus.h"
#include "shim/question.h"
#include "web/routes.h"

namespace gpuyard {
namespace {

void read_values(std::string_view text) {
  if (const auto size = parse_size(text)) size_text(*size);
  if (const auto span = parse_duration(text)) duration_text(*span);
  if (const auto time = parse_time(text, WallTime{1'772'442'000s})) rfc3339_milliseconds(*time);
  if (const auto time = parse_future_time(text, WallTime{1'772'442'000s})) rfc3339_milliseconds(*time);
  (void)parse_count(text, "a count");
  (void)parse_listen_address(text);
  url_address(text);
  (void)fill_link(text, {});
  ServedModel::from_name(text);
  EnvironmentConfig config;
  for (const std::string_view field : kGenvFields) (void)set_genv_field(config, field, std::string{text});
  top::keys_in(text);
  parse_submitted_id(text);
  const auto range = parse_task_range(text);
  if (range && parse_task_range(tasks_text(range->tasks))->tasks != range->tasks) std::abort();
  const std::string shown = printable(text);
  const bool has_control = std::ranges::any_of(shown, [](unsigned char byte) { return byte < ' '; });
  if (has_control || valid_utf8(shown) != shown || percent_decode(percent_encode(text)) != text) std::abort();
}

void read_slurm_files(std::string_view text) {
  expand_ranges(text, 1000);
  read_claims([&](const char* /*name*/) { return std::string{text}; });
  // The fuzzer must not open whatever it makes up.
  if (lower_case(text).find("include") != std::string::npos) return;
  const SlurmConfig config = SlurmConfig::parse(text);
  node_on_host(config, "g1");
  const SlurmSite site{"slurm.conf", config, config, config, parse_slurm_version(text)};
  number_gpus(site, site.node_name("g1"), std::array{GpuIdentity{.uuid = "GPU-0", .name = "Card", .minor = 0}});
}

/// A first line of `--columns LIST` stands for that flag, and `--interval` for one of a second.
void read_and_judge_log(std::string_view text) {
  LogFacts facts;
  const std::string_view first = text.substr(0, text.find('\n'));
  if (constexpr std::string_view kFlag = "--columns "; first.starts_with(kFlag))
    facts.columns = first.substr(kFlag.size());
  if (first.starts_with("--interval")) facts.interval = 1s;
  const Log log = read_log(file_with(text).get(), facts).or_throw();
  diagnose(log.parts, {});
  summarize(log.parts);
}

void read_command_lines(std::string_view text) {
  const std::vector<std::string> words = words_in(text);
  shim::read_question(words);
  const auto command = shim::ContainerCommand::read(words);
  if (!command) return;
  if (command->words() != words) std::abort();
  const std::vector<shim::OfferedGpu> gpus{{"1", {"1", "GPU-a"}}};
  for (const auto engine : {shim::Engine::kDocker, shim::Engine::kPodman})
    (void)confined_to(*command, engine, gpus, {});
}

void read_http_request(std::string_view text) {
  std::vector<std::string> parts = words_in(text);
  parts.resize(4);
  const auto answer = [](const std::string& line) -> Result<std::string> {
    if (line.find('\n') != std::string::npos) std::abort();
    return std::string{"{}"};
  };
  (void)Routes{{}, answer, answer}.answer(
      {.target = parts[0], .host = parts[1], .encodings = parts[2], .authorization = parts[3]});
}

}  // namespace

std::vector<Parser> typed_text_parsers() {
  return {
      {"values",
       {"1.5 GiB", "1h30m", "2026-03-02T09:00:00.25+01:00", "https://[::1]:80/{job}?{from}", "\x1b[6~", "llm/a/b/1"},
       read_values},
      {"configuration",
       {"[web]\nurl = \"https://x\"\n[limits.users.a]\nmax_gpus = 2\nmax_time = \"2d\"\n[enforce]\nidle = "
        "\"stop\"\n[gpus]\nexclude = [0, \"1:0\"]\n",
        "[limits.users.josé]"},
       [](std::string_view text) { (void)parse_config(text); }},
      {"hosts", {"ada@g1:22 slots=2 # one\r\n[::1]:22,g2\n"}, [](std::string_view text) { (void)parse_hosts(text); }},
      {"slurm",
       {"NodeName=g[1-3,07] NodeHostname=h[1-4] Name=gpu File=/dev/nvidia[0-3] \\\n Count=2 # x\n"},
       read_slurm_files},
      {"logs",
       {"time,node,gpu,gpu_utilization_percent,cpu_cores,duration_seconds\n1772442000,a,0,5,1,60\n1772442060,a,0,9,1,"
        "60\n",
        "timestamp; index; utilization.gpu [%]; memory.used [MiB]\n2026/03/02 09:00:00.000; 0; 5,5 %; 9 "
        "MiB\n2026/03/02 09:00:01.000; 0; [N/A]; 9 MiB\n",
        "time,gpu,sm,job_kind,job_state,job_events,job_wrong_gpus\n1772442000,0,5,slurm,failed,1772442000000 xid GPU 0 "
        "reported Xid 79|1 terminated x,1 GPU-1 1772442000000 1772442060000 60.000 90 -\n",
        "#Time gpu pwr sm rxpci\n#HH:MM:SS Idx W % MB/s\n09:00:00 0 50 3 -\n09:00:01 0 50 3 9\n"},
       read_and_judge_log},
      {"tool-logs",
       {"Mon Mar  2 09:00:00 2026\n|   0  A GPU  On | 00000000:3B:00.0 Off | 0 |\n| N/A 50C P0 60W / 300W | 9MiB / "
        "99MiB | 5% Default |\n"
        "+--+\n== 2026-03-13T09:00:10+01:00 ==\n|   0  A GPU  WDDM | N/A | 0 |\n| 9% ERR! P0 N/A / 300W | Not "
        "Supported | 7% Default |\n",
        "h1  Mon Mar  2 09:00:00 2026  550.1\n[0] \033[34mA GPU\033[m | 45'C, ?? %, 40 % (E: 0 %), 90 / 165 W | 9 / 99 "
        "MB | u(3M)\n"
        "h1  2026-03-02 09:01:00\n[0] 45'C, 4 % | 9 / 99 MB\n",
        "--interval\n#Entity GRACT DVNAM POWER PCITX\nID W\nGPU 0 0.5 A GPU 26.8 N/A\nGPU-I 1 0.1 A 1 2\n1772442000 "
        "GPU 0 0.7 A 2 9\n"},
       read_and_judge_log},
      {"own-logs",
       {"Tue 03/03/2026\n09:00:00 PM\nutilization.gpu [%]\n5 %\n6 %\nWed 4 Mar 9:00 EST 2026\n5 %\n6 %\n",
        "Date,GPU ID,GPU Use (%),mem,x\n3/12/26 23:59:59,0,5,900,\"a\nb\"\n1,6,900,c\n3/13/26 0:00:01,0,5,900,d\n",
        "ts,gpu0_load,gpu1_load,cpu,power\n46083.375,0.5,0.1,3,90000\n46083.376,0.5,0.2,3,90000\n",
        "--columns time[mm:ss],gpu0:sm[0-1],gpu1:sm,-\n59:59.5,0.5,7,x\n00:00.5,0.5,7,x\n",
        "time,sm\n20260302_090000,5\n20260302090001,6\n"},
       read_and_judge_log},
      {"commands",
       {"-D\nrun\n-itv\na\n--gpus\n\"device=1\",capabilities=x\n-e\nNVIDIA_VISIBLE_DEVICES=all\nimg",
        "--query-gpu=index\n--format=csv\n-lms\n5\n-i\n0"},
       read_command_lines},
      {"routes",
       {"/api/v1/jobs/e1/series.csv?at=1772442000&since=2h&user=%41\nlocalhost\ngzip;q=0.5\nBearer x",
        "/metrics\nlocalhost\ngzip"},
       read_http_request},
  };
}

}  // namespace gpuyard
