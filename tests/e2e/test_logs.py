"""`report --from` reads the logs that people have, as they have saved them."""

import os
import random
import re
from pathlib import Path

import pytest
from harness import GIB, MIB, eventually
from log_reading import START, clock, codes, loads, text_of

ROUNDS = 60
QUERY = "timestamp, index, utilization.gpu [%], power.draw [W], memory.total [MiB], memory.used [MiB]"


def query_rows(gpus=2, rounds=ROUNDS):
    """GPU 0 alternates between 28 and 32 % load, and each further GPU has 2 % more."""
    return [
        f"{clock('%Y/%m/%d %H:%M:%S', 5 * step)}.{100 + 4 * gpu}, {gpu}, {28 + 4 * (step % 2) + 2 * gpu} %, "
        f"120.50 W, 81920 MiB, {12000 + step} MiB"
        for step in range(rounds)
        for gpu in range(gpus)
    ]


def pick(text, *places):
    return text_of(*(",".join(line.split(",")[place] for place in places) for line in text.splitlines()))


def series(header, row, steps=range(ROUNDS)):
    return text_of(f"time,{header}", *(f"{START + step},{row(step) if callable(row) else row}" for step in steps))


CLEAN = text_of(QUERY, *query_rows())
BARE = re.sub(r"(?<=\d) (%|W|MiB)", "", CLEAN)


def test_a_query_log_is_summed_up_and_diagnosed_without_a_daemon(machine, read):
    del machine.env["GPUYARD_SOCKET"]
    report = read(CLEAN)
    assert (report["id"], report["kind"], report["user"], report["url"]) == ("gpu.log", "file", None, None)
    assert (report["start"], report["elapsed_seconds"]) == ("2026-03-02T09:00:00Z", 300)
    assert loads(report) == [30, 32]
    gpu = report["gpus"][1]
    assert (gpu["peak_memory_bytes"], gpu["memory_limit_bytes"]) == (12059 * MIB, 80 * GIB)
    assert (gpu["energy_joules"], gpu["uuid"], report["cpu"]["mean_cores"]) == (300 * 120.5, None, None)
    assert report["findings"][0]["severity"] == "warning"
    said = machine.gpuyard("report", "--from", "-", feed=CLEAN).stdout
    assert said.startswith("stdin covers 5m 00s\n  Started ")
    assert report["findings"][0]["code"] in said
    assert os.listdir(machine.folder) == ["gpu.log"]


SAVED_OTHERWISE = {
    "no units": BARE,
    "no units anywhere": re.sub(r" \[.*?\]", "", BARE),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": "\ufeff" + CLEAN,
    "PowerShell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n,,,,,\n"),
    "repeated headers": text_of(*(f"{QUERY}\n{row}" for row in query_rows())),
    "reordered midway": text_of(QUERY, *query_rows()[:40]) + pick(text_of(QUERY, *query_rows()[40:]), 1, 0, 2, 3, 4, 5),
    "upper case": CLEAN.upper(),
    "column order": pick(CLEAN, 5, 3, 1, 0, 4, 2),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "tabs": CLEAN.replace(", ", "\t"),
    "decimal commas": re.sub(r"(?<=\d)\.(?=\d)", ",", BARE.replace(", ", ";")),
    "thousands": re.sub(r" (\d\d)(\d\d\d) MiB", r'"\1,\2"', CLEAN),
    "title": "GPU 0 and GPU 1 on node g1, 2026-03-02\nTime\n\n" + CLEAN,
    "total": CLEAN + "Total, , 31, , , \n",
    "driver's complaint": CLEAN.replace(" MiB\n", " MiB\nUnable to determine the device handle for GPU2\n", 1),
    "killed and restarted": text_of(QUERY, *query_rows()[:40], "2026/03/02 09:0" + QUERY, *query_rows()[40:]),
    "grouped by GPU": text_of(QUERY, *query_rows()[0::2], *query_rows()[1::2]),
    "no last newline": CLEAN[:-1],
    "no last newline or unit": BARE[:-1],
    "free memory": re.sub(
        r"81920 MiB, (\d+)", lambda used: f"{81920 - int(used[1])} MiB, {used[1]}", CLEAN.replace("total", "free")
    ),
}


def test_a_log_saved_otherwise_gives_the_same_report(read):
    clean = read(CLEAN)
    assert [name for name, content in SAVED_OTHERWISE.items() if read(content) != clean] == []
    names = "timestamp,index,utilization.gpu,power.draw,memory.total,memory.used"
    for name in ("no units", "decimal commas", "tabs"):
        assert read("Run 7\n" + SAVED_OTHERWISE[name].partition("\n")[2], "--columns", names) == clean
    assert read(CLEAN.replace("utilization.gpu", "load"), "--columns", names) == clean


@pytest.mark.parametrize(
    "whole",
    [CLEAN, BARE, pick(BARE, 0, 1, 5, 3), pick(BARE, 0, 1, 2), pick(BARE, 2, 1, 0)],
    ids=["unit", "integer", "decimals", "percentage", "time"],
)
def test_a_last_line_counts_only_if_it_is_whole(read, whole):
    before = whole.rindex("\n", 0, -1) + 1
    without = read(whole[:before])
    assert [end for end in range(before + 1, len(whole) - 1) if read(whole[:end]) != without] == []
    assert read(whole[:-1]) == read(whole) != without


def test_gpus_without_an_index_are_told_apart_by_their_times_or_a_flag(read):
    unnamed = pick(text_of(QUERY, *query_rows(gpus=4)), 0, 2)
    report = read(unnamed)
    assert loads(report) == [30, 32, 34, 36]
    assert "4 GPUs" in report["events"][0]["text"]
    assert loads(read(pick(text_of(QUERY, *query_rows(gpus=1)), 0, 2))) == [30]
    untimed = pick(unnamed, 1)
    assert "--interval 1s" in read(untimed, status=2)
    report = read(untimed, "--interval", "5s", "--gpus", 4)
    assert (loads(report), report["elapsed_seconds"]) == ([30, 32, 34, 36], 300)
    lines = unnamed.splitlines()
    assert "--gpus 4" in read(text_of(*lines[:6], *lines[7:]), status=2)


def test_throttle_reasons_are_read_as_a_mask_or_as_flags(read):
    def evidence(header, cells):
        findings = read(series(f"utilization.gpu,{header}", f"95,{cells}"))["findings"]
        return "".join(finding["evidence"] for finding in findings if finding["code"] == "gpu-throttled")

    heat = evidence("gpu_throttled_heat_percent", "100")
    brake = evidence("gpu_throttled_hardware_percent", "100")
    assert "" != heat != brake != ""
    flags = "clocks_event_reasons.hw_slowdown,clocks_event_reasons.hw_thermal_slowdown"
    assert evidence("clocks_throttle_reasons.active", "0x0000000000000048") == evidence(flags, "Active,Active") == heat
    assert (
        evidence("clocks_event_reasons.active", "0x0000000000000008") == evidence(flags, "Active,Not Active") == brake
    )
    assert evidence("clocks_event_reasons.active", "0x0000000000000004") == evidence(flags, "[N/A],[N/A]") == ""


@pytest.mark.parametrize(
    ("names", "layout", "flags", "start"),
    [
        ("Date Time", "%Y%m%d %H:%M:%S", [], "2026-03-02T23:59:30Z"),
        ("Time", "%H:%M:%S", [], "2000-01-01T23:59:30Z"),
        ("Date", "%Y%m%d", ["--interval", "1"], "2026-03-02T00:00:00Z"),
        ("", "", ["--interval", "1s"], "2000-01-01T00:00:00Z"),
    ],
)
def test_dmon_is_read_across_midnight(read, names, layout, flags, start):
    header = (
        f"#{names} gpu  pwr  mtemp  sm  mem  tviol     fb  rxpci  txpci \n# Idx  W  C  %  %  bool  MB  MB/s  MB/s \n"
    )
    rows = [
        ("" if step % 20 or gpu else header)
        + f" {clock(layout, 53970 + step)}  {gpu}  280  -  {95 - gpu}  40  0  9000  210  10 "
        for step in range(ROUNDS)
        for gpu in range(2)
    ]
    report = read(text_of(*rows), *flags, "--gpu-memory", "16GiB", "--power-limit", "300W")
    assert (report["start"], report["elapsed_seconds"], loads(report)) == (start, ROUNDS, [95, 94])
    gpu = report["gpus"][0]
    assert (gpu["peak_memory_bytes"], gpu["memory_limit_bytes"]) == (9000 * MIB, 16 * GIB)
    assert (gpu["mean_pcie_to_gpu_bytes_per_second"], gpu["mean_pcie_from_gpu_bytes_per_second"]) == (2.1e8, 1e7)
    assert codes(report) == ["healthy"]


@pytest.mark.parametrize("start", [1774745400, 1792889400])
def test_local_times_run_on_through_a_change_of_summer_time(machine, read, start):
    zone = {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
    moments = text_of(*(f"@{start + 10 * step}" for step in range(120)))
    rows = machine.call("date", "-f", "-", "+%Y/%m/%d %T, 90", feed=moments, env=zone).stdout
    assert read("timestamp, utilization.gpu\n" + rows, env=zone)["elapsed_seconds"] == 1200


CHICAGO = "CST6CDT,M3.2.0,M11.1.0"
DUBLIN = "GMT0IST,M3.5.0/1,M10.5.0"


@pytest.mark.parametrize(
    ("zone", "change"), [(CHICAGO, 1772956800), (CHICAGO, 1793516400), (DUBLIN, 1774746000), (DUBLIN, 1792890000)]
)
def test_a_zone_that_changes_its_name_in_summer_leaves_no_gap_wherever_it_is_read(machine, read, zone, change):
    moments = text_of(*(f"@{change + 600 * step}" for step in range(-6, 6)))
    rows = machine.call("date", "-f", "-", "+%a %b %e %T %Z %Y, 90", feed=moments, env={"TZ": zone}).stdout
    assert len({row.split()[4] for row in rows.splitlines()}) == 2
    for own_zone in ("UTC0", "JST-9", zone):
        assert read("timestamp, utilization.gpu\n" + rows, env={"TZ": own_zone})["elapsed_seconds"] == 7200


def test_a_long_log_of_two_nodes_keeps_its_sums_and_peaks_in_any_order(read):
    dice = random.Random(5)
    rows = [
        (START + step, node, f"GPU-{node}{gpu}", dice.randint(20, 40), 9 * GIB + (step == 1234), 7.75, 8, GIB)
        for step in range(3000)
        for node in "ab"
        for gpu in range(2)
    ]
    header = (
        "time,node,gpu,gpu_utilization_percent,gpu_memory_used_bytes,cpu_cores,cpu_allocated_cores,memory_used_bytes"
    )
    orders = (rows, sorted(rows, key=lambda row: row[2]))
    report, grouped = (read(text_of(header, *(",".join(map(str, row)) for row in order))) for order in orders)
    assert report == grouped
    assert [gpu["uuid"] for gpu in report["gpus"]] == ["GPU-a0", "GPU-a1", "GPU-b0", "GPU-b1"]
    assert loads(report) == pytest.approx([sum(row[3] for row in rows[at::4]) / 3000 for at in range(4)], abs=0.006)
    assert {gpu["peak_memory_bytes"] for gpu in report["gpus"]} == {9 * GIB + 1}
    assert (report["cpu"]["seconds"], report["cpu"]["allocated_cores"]) == (2 * 3000 * 7.75, 16)
    assert (report["nodes"], report["memory"]["peak_bytes"], codes(report)[0]) == (["a", "b"], 2 * GIB, "cpu-bound")


def test_a_gap_is_neither_work_nor_idleness(read):
    steps = [0, *range(9000, 9049), *range(90000, 90050)]
    report = read(series("utilization.gpu,power.draw,cpu_cores", lambda step: f"{95 if step else 0},300,2", steps))
    assert (report["elapsed_seconds"], report["gpus"][0]["energy_joules"]) == (90050, 100 * 300)
    assert (loads(report), report["cpu"]["mean_cores"], codes(report)) == ([94.05], 2, ["healthy"])


def test_flags_and_configuration_supply_what_a_log_lacks(machine, read):
    starved = series("gpu_utilization_percent,cpu_cores", "30,3.9")
    assert "3.9 of 4 cores" in read(starved, "--cores", 4)["findings"][0]["evidence"]
    assert read(starved, "--memory", "8GiB")["memory"]["limit_bytes"] == 8 * GIB
    assert "warning" not in [finding["severity"] for finding in read(starved, "--gpu-memory", "2GiB")["findings"]]
    lenient = machine.folder / ".config/gpuyard/gpuyard.toml"
    lenient.parent.mkdir(parents=True)
    lenient.write_text("[findings]\nlow_load = 10\nhigh_load = 15\n")
    assert codes(read(starved, "--config", lenient)) == ["healthy"]
    if not os.access("/etc/gpuyard/gpuyard.toml", os.R_OK):
        assert codes(read(starved)) == ["healthy"]
    assert codes(read(text_of("time", *range(START, START + 30)))) == ["too-short"]


def test_a_stray_impossible_value_is_left_out_and_noted(read):
    strays = {7: "250", 9: "-3", 11: "NaN", 13: "inf", 15: "[Not Supported]"}
    report = read(series("utilization.gpu", lambda step: strays.get(step, "90"), range(200)))
    assert loads(report) == [90]
    assert [event["text"] for event in report["events"]] == [
        "left out 4 impossible values of utilization.gpu, first '250' on line 9"
    ]


def test_what_cannot_be_read_is_refused_with_its_line_and_cause(read):
    load = "gpu_utilization_percent"
    refusals = [
        ("", "no samples"),
        (QUERY + "\n", "no samples"),
        (b"\x1f\x8b\x08\x00", "is not text"),
        (text_of(*query_rows()), "line 1: .* --columns timestamp,"),
        (series("busy", "90"), "'busy'.* --columns"),
        (series(f"{load},{load}", "1,2"), "line 1: two columns"),
        (series(load, "250"), "line 2: .* '250', which is impossible"),
        (series(load, lambda step: "high" if step == 5 else 1), "line 7: .* 'high', which is no number"),
        (series(load, lambda step: "1,5" if step == 5 else 1), "line 7: has 3 values.* semicolons"),
        (series(f"gpu,{load}", lambda step: "0" if step == 5 else "0,1"), "line 7: has 2 values"),
        (series(f"gpu,{load}", lambda step: "0,1" if step else "0"), "line 2: has 2 values"),
        (series(load, "30 W"), "line 2: .* '30 W', which is not in a unit"),
        (series("power.draw", '"1,234"'), "line 2: .* decimals or thousands"),
        (series(load, "90", [0, 60, 30]), "line 4: the time goes back by 30 s"),
        (f"time,{load}\n02/03/2026 09:00,5\n", "line 2: .* the day or the month"),
        (f"time,{load}\n2026-02-30T09:00:00Z,5\n", "line 2: cannot read the time"),
        (f"time,{load}\n1.77244E+09,5\n", "line 2: .* lost its last digits"),
        (CLEAN + "timestamp, temperature.gpu\n", "line 122: this header has other columns"),
        (CLEAN + "9" * 70000, "line 122: is longer than the limit of 64 KiB"),
        ("time" + ",x" * 512, "line 1: has 513 columns; the limit is 512"),
        (series(f"gpu,{load}", lambda step: f"{step},1", range(65)), "line 66: .* limit of 64"),
        (series("node,cpu_cores", lambda step: f"n{step},1", range(257)), "line 258: .* limit of 256"),
    ]
    for content, cause in refusals:
        assert re.search(f"gpu.log: .*{cause}", read(content, status=2))
    for flags, cause in [
        (["--columns", "time,utilisation.gpu"], "Did you mean utilization.gpu"),
        (["--columns", "time,-"], "line 2: has 6 values, but --columns names 2"),
        (["--cores", "0"], "--cores '0'"),
        (["--gpu-memory", "24576"], "needs its unit"),
        (["--html", "gpu.log"], "would overwrite the log"),
        (["e1"], "not both"),
    ]:
        assert cause in read(CLEAN, *flags, status=2)


def test_the_page_of_a_log_can_tell_its_gpus_apart(machine, read):
    report = read(CLEAN, "--html", "page.html")
    page = (machine.folder / "page.html").read_text()
    assert report["findings"][0]["evidence"] in page
    assert [page.count(f'"uuid":"GPU {index} of gpu.log"') for index in range(2)] == [2, 2]


def test_an_export_gives_the_findings_that_the_job_had(node):
    work = ["gpuyard-workload", "--jitter", "20", "--seconds", "5"]
    node.stop_daemon()
    node.start_daemon("--simulate", "5x16GiB")
    jobs = {
        "environment": node.start_job(*work, "--gpu-load", "25,0", "--gpu-memory", "9GiB", gpus=2),
        "fraction": node.start_job(
            *work, "--gpu-load", "9", "--gpu-memory", "7GiB", gpus=1, flags=["--gpu-memory", "7GiB"]
        ),
        "CPU only": node.start_job(*work, "--cpu", "0.2"),
    }
    running = node.start_job("gpuyard-workload", "--gpu-load", "0", gpus=1)

    def reports(job):
        """Nothing if a sample came between the questions."""
        exported = node.gpuyard("export", job.id).stdout
        report = node.report(job.id)
        if exported != node.gpuyard("export", job.id).stdout:
            return None
        return report, node.json("report", "--from", "-", feed=exported)

    for name, job in jobs.items():
        assert job.wait() == 0
        had, has = eventually(lambda job=job: reports(job))
        assert has["findings"] == had["findings"], name
        assert name == "CPU only" or codes(had) not in ([], ["too-short"])
        for key in ("index", "uuid", "name", "simulated", "shared", "memory_limit_bytes", "peak_memory_bytes"):
            assert [gpu[key] for gpu in has["gpus"]] == [gpu[key] for gpu in had["gpus"]]
        assert (has["cpu"]["requested"], has["nodes"]) == (had["cpu"]["requested"], had["nodes"])
    eventually(lambda: codes(node.report(running.id)) == ["gpu-unused"])
    from_export = node.json("report", "--from", "-", feed=node.gpuyard("export", running.id).stdout)
    assert (codes(from_export), from_export["end"]) == (["gpu-unused"], None)
    [had], [has] = node.report(running.id)["findings"], from_export["findings"]
    # A running job's findings may be a few samples old, so what depends on its length differs.
    grown = dict.fromkeys(("evidence", "to", "gpu_hours"))
    assert has | grown == had | grown


def test_real_logs(read):
    traces = Path(os.environ.get("GPUYARD_TEST_CORPUS", "/nonexistent"), "data/traces/nvidia-smi")
    if not traces.exists():
        pytest.skip("GPUYARD_TEST_CORPUS has no logs of nvidia-smi")
    assert loads(read((traces / "point-flow-gpu_usage.csv").read_bytes())) == [pytest.approx(58, abs=0.5)]
    dmon = read((traces / "chimere-dmon-M2.txt").read_bytes())
    assert (dmon["elapsed_seconds"], loads(dmon)) == (81, [pytest.approx(69, abs=0.5)])
    names = "timestamp,utilization.gpu,utilization.memory,memory.used,memory.free,temperature.gpu,power.draw"
    (gpu,) = read((traces / "plato-gpu_log.csv").read_bytes(), "--columns", names)["gpus"]
    assert gpu["memory_limit_bytes"] == 20148 * MIB
