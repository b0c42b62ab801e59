"""`report --from` reads what other tools and people's own scripts write, or else says what to do."""

import os
import re
import shlex
from pathlib import Path

import pytest
from harness import GIB, MIB
from log_reading import START, clock, codes, loads, text_of

CTIME = "%a %b %e %H:%M:%S %Y"
STEPS = range(0, 300, 10)
LOADS = [40, 90]
# What each log here holds, unless its test says otherwise: the start, the span, and each GPU's load and memory.
USUAL = ("2026-03-02T09:00:00Z", 300, LOADS, [4000 * MIB, 9000 * MIB])
HOW_TO_LOG = "nvidia-smi --query-gpu=timestamp,index,utilization.gpu"


def figures(report):
    peaks = [gpu["peak_memory_bytes"] for gpu in report["gpus"]]
    return report["start"], report["elapsed_seconds"], loads(report), peaks


def remedy(message, which=0):
    return shlex.split(re.findall(r"--columns[ =](?:'.*?'|\S*,\S*[^ ;,])(?: --interval 1s)?", message)[which])


def table(seconds, mode="On", date=CTIME):
    border = "+" + "-" * 31 + "+" + "-" * 22 + "+" + "-" * 22 + "+"
    cards = [
        f"|   {gpu}  Example GPU       {mode:>4}  | 00000000:0{gpu}:00.0 Off |                  N/A |\n"
        f"| 30%   50C    P2   120W / 250W |   {100 * load}MiB / 16000MiB |     {load}%      Default |\n"
        f"|                               |                      |                  N/A |\n{border}"
        for gpu, load in enumerate(LOADS)
    ]
    return text_of(
        clock(date, seconds) + "       ",
        "+" + "-" * 77 + "+",
        "| NVIDIA-SMI 470.57.02    Driver Version: 470.57.02    CUDA Version: 11.4     |",
        "| GPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |",
        "| Fan  Temp  Perf  Pwr:Usage/Cap|         Memory-Usage | GPU-Util  Compute M. |",
        "|===============================+======================+======================|",
        *cards,
        "",
        "| Processes:                                                                  |",
        "|    0   N/A  N/A      1234      C   runs/2020-01-01 10:00:00/python  3900MiB |",
    )


def loop(*lines, date=CTIME):
    """Each round has a date line, and then `lines`; those with a `{load}` once for each GPU."""
    rounds = [
        line.format(gpu=gpu, load=load, share=load / 100, memory=100 * load, ctime=clock(CTIME, step))
        for step in STEPS
        for line in ([clock(date, step)] if date else []) + list(lines)
        for gpu, load in enumerate(LOADS if re.search("{load|{share", line) else [0])
    ]
    return text_of(*rounds)


def timed(header, row, time="%F %T", steps=STEPS):
    rows = [
        f"{time(step) if callable(time) else clock(time, step)},"
        + row.format(gpu=gpu, load=load, share=load / 100, memory=100 * load, gib=100 * load / 1024, b=100 * load * MIB)
        for step in steps
        for gpu, load in enumerate(LOADS if "{gpu}" in row else LOADS[:1])
    ]
    return text_of(header, *rows)


TABLES = "".join(map(table, STEPS))
QUERY = ("utilization.gpu [%], memory.used [MiB]", "{load} %, {memory} MiB")
DCGMI = ("#Entity   GPUTL   DVNAM   FBUSD   SMACT", "ID", "GPU {gpu}  {load}  Example GPU 2  {memory}  0.300  ")
GPUSTAT = (
    "[{gpu}] Example GPU | 45°C,  30 %,  {load} % (E:   7 %  D:   0 %),  90 / 165 W |  {memory} / 16000 MB | a(9M)"
)
CSV = timed("time,gpu,sm,fb", "{gpu},{load},{memory}")

FORMATS = {
    "tables": TABLES,
    "tables from PowerShell": "".join(table(step, "WDDM") for step in STEPS).replace("\n", "\r\n").encode("utf-16"),
    "tables under banners": "".join(f"=== run {step} {clock('%F %T', step)} ===\n{table(step)}" for step in STEPS),
    "tables among a job's output": "".join(f"epoch 3: 9%|# | [00:05<00:10]{table(step)}1, 2\n" for step in STEPS),
    "tables with a date before each line": "".join(
        re.sub("(?m)^(?=.)", clock("[%F %T] ", step), table(step, date="")) for step in STEPS
    ),
    "tables among a job's own CSV": "epoch,time,loss\n" + "".join(table(step) + "1,0.5,2.3\n" * 9 for step in STEPS),
    "tables from a web page": TABLES.replace("  ", "\u00a0 "),
    "a row of units": CSV.replace("\n", "\n,,[%],[MiB]\n", 1),
    "tables through grep": text_of(*(line for line in TABLES.splitlines() if re.search("2026|Default", line))),
    "gpustat": loop("host1   {ctime}  550.10.01", GPUSTAT, " └─ 11 (0%, 9MB): run 2020-01-01 10:00:00", date=""),
    "gpustat in colour": loop(
        "[{gpu}] \033[34mExample\033[m |\033[31m 45'C\033(B\033[m, {load} % | {memory} / 16000 MB"
    ),
    "dcgmi": loop(*DCGMI),
    "dcgmi under MIG": loop(
        "# Entity  GPUTL  GRACT  FBUSD", "GPU {gpu}  N/A  {share}  {memory}", "GPU-I 7  N/A  0.1  5"
    ),
    "dcgmi with a date before each line": loop(
        "{ctime} #Entity GRACT FBUSD", "{ctime} GPU {gpu} {share} {memory}", date=""
    ),
    "DCGM's fields": timed("time,gpu,DCGM_FI_PROF_GR_ENGINE_ACTIVE,DCGM_FI_DEV_FB_USED", "{gpu},{share},{memory}"),
    "date loop": loop(*QUERY),
    "date loop with one header": QUERY[0] + "\n" + loop(QUERY[1], "-----"),
    "date loop with processes": loop(*QUERY, "pid, used_gpu_memory [MiB]", "1234, 3900 MiB"),
    "cmd.exe": loop(
        r"C:\>nvidia-smi --query-gpu=utilization.gpu,memory.used --format=csv,noheader",
        QUERY[1],
        date="%a %m/%d/%Y\n%T",
    ),
    "time before the first GPU": re.sub(r"(?m)^.{19},(?=1,)", "", CSV),
    "queried twice": timed(
        "timestamp, index, memory.used, utilization.gpu, memory.used", "{gpu},{memory},{load},{memory}"
    ),
    "quoted newline": timed('time,gpu,"a\nnote",sm,fb', '{gpu},"one\n\ntwo, ""3""",{load},{memory}'),
    "home-made": timed("Timestamp,GPU ID,GPU Usage (%),GPU Memory Usage (%),mem_used_mb", "{gpu},{load},7,{memory}"),
    "camel case": timed("when,deviceIndex,GPUUtil,vramUsedGB", "{gpu},{load},{gib}"),
    "shares and bytes": timed("ts,gpu_id,gpu_load,memory_used", "{gpu},{share},{b}"),
    "GiB beside a total": timed("time,gpu,util,memory_used,memory_total", "{gpu},{load},{gib},16"),
    "host first": timed("time,cpu_percent,memory_used,gpu,gpu_util,mem", "7,5000,{gpu},{load},{memory}"),
    "lined up": timed("Time,GPU,GPU Util (%),Mem Used", "{gpu},{load},{memory}").replace(",", "   "),
    "after a list of the GPUs": "name, memory.total [MiB]\nExample GPU, 16000 MiB\n" + CSV,
    "among a job's messages": CSV.replace(",9000\n", ",9000\n2026-03-02 09:00:00,123 - INFO - saved it\n"),
    "told apart by name": timed("time,name,sm,fb", "Card {gpu}0,{load},{memory}").replace(",Card 10", ".400,Card 10"),
    "told apart by server": timed("time,server,gpu_util,mem_mb", "g{gpu},{load},{memory}"),
    "side by side": timed("time,gpu0_util,gpu0_mem_mb,gpu1_util,gpu1_mem_mb,avg_gpu_util", "40,4000,90,9000,65"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_figures(read, name):
    assert figures(read(FORMATS[name])) == USUAL


def test_tables_and_gpustat_give_power_and_names_too(read):
    for content, watts in [(TABLES, 120), (FORMATS["gpustat"], 90)]:
        gpu = read(content)["gpus"][1]
        assert (gpu["name"], gpu["energy_joules"], gpu["memory_limit_bytes"]) == (
            "Example GPU",
            300 * watts,
            16000 * MIB,
        )
        assert read.said == ""


def test_tables_of_two_machines_are_not_averaged(read):
    under_banners = "".join(f"== g{node} ==\n{table(step)}" for step in STEPS for node in (1, 2))
    labelled = "".join(re.sub("(?m)^(?=.)", f"g{node}  | ", table(step)) for step in STEPS for node in (1, 2))
    for content in (under_banners, labelled):
        report = read(content)
        assert (report["nodes"], loads(report)) == (["g1", "g2"], LOADS * 2)
    assert figures(read("".join(f"step{step}\n{table(step)}" for step in STEPS))) == USUAL


def test_a_figure_that_a_tool_did_not_give_is_missing(read):
    broken = TABLES.replace("120W / 250W", "ERR! /  N/A").replace("     90%", "    ERR!")
    assert [(gpu["mean_utilization_percent"], gpu["energy_joules"]) for gpu in read(broken)["gpus"]] == [
        (40, None),
        (None, None),
    ]
    assert loads(read(FORMATS["gpustat"].replace("  90 % (E", "  ?? % (E"))) == [40, None]


def test_a_log_that_is_cut_anywhere_has_no_wrong_figure(read):
    for name in ("tables", "gpustat", "dcgmi", "date loop"):
        whole = FORMATS[name]
        for end in range(whole.rindex("9000") - 40, whole.rindex("9000") + 30, 3):
            assert figures(read(whole[:end]))[2:] == USUAL[2:], (name, end)
        assert figures(read(whole[len(whole) // 7 :] if name != "dcgmi" else whole))[2:] == USUAL[2:]


@pytest.mark.parametrize("name", ["tables", "gpustat", "dcgmi", "home-made"])
def test_nul_bytes_make_no_gpus_and_are_named(read, name):
    whole = FORMATS[name]
    middle = len(whole) // 2
    for start, size in zip(range(middle, middle + 120, 7), [1, 30, 4096, 70000] * 5, strict=False):
        assert figures(read(whole[:start] + "\0" * size + whole[start + min(size, 45) :])) == USUAL, (start, size)
        assert f"skipped {size} NUL byte" in read.said


def test_a_log_without_times_needs_its_interval(read):
    for content in (loop(*DCGMI, date=""), loop(*QUERY, date=""), re.sub(".*2026 *\n", "", TABLES)):
        assert "--interval 1s" in read(content, status=2)
        assert figures(read(content, "--interval", "10s"))[1:] == USUAL[1:]
    dated_once = text_of(clock(CTIME, 0)) + loop(*DCGMI, date="")
    assert "no date line of its own" in read(dated_once, status=2)
    assert figures(read(dated_once, "--interval", "10s")) == USUAL


DATES = [
    CTIME,
    "%a %b %e %I:%M:%S %p UTC %Y",
    "%a %d %b %Y %I:%M:%S %p",
    "Monday, March %d, %Y %I:%M:%S %p",
    "Mo %e. Mär %T UTC %Y",
    "%Y年 %m月 %d日 星期一 %T CST",
    "%d-%b-%y %T",
    "%Y%m%d_%H%M%S",
    "%Y%m%d%H%M%S",
    "%F_%H-%M-%S",
    "%F %T,000",
    "%s",
]


@pytest.mark.parametrize("layout", DATES)
def test_dates_are_read_as_people_write_them(read, layout):
    def shown(step):
        return str(START + step) if layout == "%s" else clock(layout, step)

    assert figures(read(timed("time,gpu,sm,fb", "{gpu},{load},{memory}", lambda step: f'"{shown(step)}"'))) == USUAL
    assert (
        figures(read("".join(text_of(shown(step), QUERY[0], "40 %, 4000 MiB", "90 %, 9000 MiB") for step in STEPS)))
        == USUAL
    )


def test_noon_and_zones_are_no_jumps(read):
    report = read(timed("time,sm", "50", "%F %I:%M:%S %p EST", range(10000, 14500, 10)))
    assert (report["start"], report["elapsed_seconds"]) == ("2026-03-02T16:46:40Z", 4500)


@pytest.mark.parametrize(("layout", "order"), [("%m/%d/%Y %T", "month-first"), ("%d/%m/%Y %T", "day-first")])
def test_the_order_of_day_and_month_comes_from_the_log_or_a_flag(read, layout, order):
    late = range(11 * 86400, 11 * 86400 + 300, 10)
    assert read(timed("time,sm", "50", layout, late))["start"] == "2026-03-13T09:00:00Z"
    # Only midnight tells, and it comes after all that is surveyed.
    overnight = read(timed("time,sm", "50", layout, range(0, 60000)))
    assert (overnight["start"], overnight["elapsed_seconds"]) == (USUAL[0], 60000)
    within_a_day = timed("time,sm", "50", layout)
    assert f"--dates {order} for 2026-03-02" in read(within_a_day, status=2)
    assert read(within_a_day, "--dates", order)["start"] == USUAL[0]


@pytest.mark.parametrize(
    ("name", "time", "said"),
    [
        ("time", lambda step: f"{46083.375 + step / 86400:.8f}", "a spreadsheet's days"),
        ("time", lambda step: clock("%M:%S.0", 3500 + step), "minutes and seconds"),
        ("time", lambda step: clock("%H%M%S", step), "hhmmss"),
        ("time", lambda step: 46083.5 + step, "in seconds"),
        ("time", lambda step: f"{0.375 + step / 86400:.9f}", "a spreadsheet's days"),
        ("time", lambda step: clock("%I:%M:%S", 14300 + step), ""),
        ("elapsed_ms", lambda step: 1000 * step, "in ms"),
        ("Time (min)", lambda step: step / 60, ""),
    ],
)
def test_times_of_other_kinds_give_the_right_span(read, name, time, said):
    assert read(timed(f"{name},sm", "50", time))["elapsed_seconds"] == pytest.approx(300, abs=0.01)
    assert said in read.said


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (timed("time,sm", "40", lambda step: 1000 * step), "have no unit"),
        (timed("time,sm", "40", lambda step: 5 * 10**13 + 10**9 * step), "have no unit"),
        (timed("time,sm", "40", lambda step: clock("%M:%S", step)), "minutes and seconds, or hours and minutes"),
        (timed("time,GPU Load (%)", "0.4"), "never passes 1"),
        (timed("time,utilization.gpu [%]", "0.4"), "never passes 1"),
        (timed("time,slot,sm", "{gpu},{load}"), "take turns by 'slot'"),
        (timed("time,busy", "40"), "no column is a reading"),
        (timed("time,sm,sm", "40,90"), "two columns are named sm"),
        (timed("", "{gpu}, Example GPU, {load} %, 7 %, {memory} MiB, 16000 MiB"), "no header"),
        (timed("a,b,c,d", "{gpu},{load},60"), "no header"),
        (timed("time,sm", "0,40,33"), "has 4 values"),
    ],
    ids=lambda value: value[:24],
)
def test_the_first_remedy_of_a_refusal_works_when_pasted(read, content, cause):
    message = read(content, status=2)
    assert cause in message
    report = read(content, *remedy(message))
    assert (report["elapsed_seconds"], loads(report)[0]) == (300, 40)


def test_a_guess_at_bare_values_takes_neither_heat_for_load_nor_watts_for_memory(read):
    content = timed("", "{gpu},55,{load},72.60,{memory},16000")
    assert figures(read(content, *remedy(read(content, status=2)))) == USUAL


def test_a_share_stays_a_share(read):
    shares = timed("TimeStamp,EntityId,GRACT", "{gpu},{share}")
    for name in ("utilization.gpu", "gpu_utilization_percent", "gract"):
        assert loads(read(shares, "--columns", f"time,gpu,{name}")) == LOADS
    assert loads(read(shares.partition("\n")[2], "--columns", "time,gpu,utilization.gpu")) == LOADS
    # Nothing at the start shows how far its load runs.
    late = text_of("time,gpu_load", *(f"{START + step},{0 if step < 25000 else 0.5}" for step in range(50000)))
    assert loads(read(late, *remedy(read(late, status=2)))) == [25]


def test_stderr_says_what_was_taken_for_what(read):
    read(FORMATS["home-made"])
    assert "'GPU Usage (%)' for utilization.gpu, 'mem_used_mb' for memory.used in MiB" in read.said
    assert re.search("skipped .*'GPU Memory Usage", read.said)


@pytest.mark.parametrize("name", ["cpu_util", "mem_util", "peak_gpu_util", "gpu_util_std", "Total_GPU_Usage", "busy"])
def test_a_log_with_no_load_says_so_and_how_to_name_one(read, name):
    content = timed(f"time,gpu_mem_mb,{name}", "4000,40")
    assert loads(read(content)) == [None]
    assert "no column is the GPU's load" in read.said
    if name == "busy":
        assert loads(read(content, *remedy(read.said))) == [40]


def test_a_column_is_not_taken_for_what_its_values_belie(read):
    (gpu,) = read(timed("time,GPU,util,power,gpu_memory", "Example GPU 4,40,150000,37"))["gpus"]
    assert (gpu["name"], gpu["energy_joules"], gpu["peak_memory_bytes"]) == ("Example GPU 4", 300 * 150, None)
    numbered = text_of("index,time,cpu,gpu", *(f"{at},{START + at},7,{30 + 20 * (at % 2)}" for at in range(40)))
    assert loads(read(numbered)) == [40]
    assert read(timed("time,gpu_util,memory_used_bytes", f"40,{GIB}"))["gpus"][0]["peak_memory_bytes"] == GIB


def test_times_that_cannot_tell_gpus_or_samples_apart_are_refused(read):
    in_minutes = timed("timestamp,utilization.gpu", "40", "%F %H:%M")
    assert "--gpus 1" in read(in_minutes, status=2)
    assert figures(read(in_minutes, "--gpus", 1))[1:3] == (300, [40])
    dates_only = timed("time,gpu,sm", "{gpu},{load}", "%F")
    assert loads(read(dates_only, *remedy(read(dates_only, status=2)))) == LOADS


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (loop("GPU Load: 10.0%", "GPU Memory: 2000.0MB / 6000.0MB (33.3%)"), "a label before each figure"),
        (loop("# gpu  pid  type  sm  mem  command", "{gpu} 12 C {load} 5 python"), "pmon"),
        (loop("pid, process_name, used_gpu_memory [MiB]", "12, python, 900 MiB"), "--query-compute-apps"),
        (loop("==============NVSMI LOG==============", "    Gpu   : {load} %"), "nvidia-smi -q"),
        ('{"time": 1772442000, "gpu_util": 5}\n' * 9, "JSON"),
        (loop("RAM 9/99MB CPU [2%@102] GR3D_FREQ {load}%"), "tegrastats"),
        ("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\n", "cannot reach the driver"),
        ("Dear reader,\nchapter 1 is about the GPU and time\n", "no format that is known"),
    ],
    ids=lambda value: value[:16],
)
def test_another_format_is_refused_by_name_with_what_to_log(read, content, named):
    message = read(content, status=2)
    assert (named in message, HOW_TO_LOG in message, "--columns" in message) == (True, True, False), message


def test_endless_input_without_samples_is_refused(machine):
    assert "limit of 256 MiB" in machine.gpuyard("report", "--from", "/dev/zero", status=2).stderr
    assert HOW_TO_LOG in machine.gpuyard("report", "--from", "-", feed="y\n" * 10**6, status=2).stderr


def test_a_log_in_place_of_a_job_leads_to_the_flag(machine, read):
    read(CSV)
    assert "report --from gpu.log" in machine.gpuyard("report", "gpu.log", status=2).stderr


def test_advice_names_no_flags_of_slurm(read):
    report = read(timed("time,gpu,sm,fb,cpu_cores", "{gpu},{load},2000,3.9").replace(",90,", ",0,"), "--cores", 4)
    assert "gpu-unused" in codes(report)
    assert not re.search("SBATCH|--gres|--cpus-per|--gpus-per|--mem=", str(report["findings"]))


def test_real_tables_of_every_driver(read):
    samples = Path(os.environ.get("GPUYARD_TEST_CORPUS", "/nonexistent"), "samples/nvidia-smi")
    if not samples.exists():
        pytest.skip("GPUYARD_TEST_CORPUS has no tables of nvidia-smi")
    for path in samples.glob("table-*.txt"):
        text = path.read_text()
        cells = re.findall(r"\| +(\S+) +(?:Default|E\. Process) \|", text)
        expected = [int(cell[:-1]) if cell.endswith("%") else None for cell in cells]
        assert loads(read(text * 3, "--interval", "1s")) == expected, path.name
