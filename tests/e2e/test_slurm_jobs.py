"""Every kind of Slurm job is found and measured, with the hooks installed."""

import re
import time

import pytest
from cluster import NVML_INDEX_BY_SLURM_INDEX
from harness import GIB, MIB, PYTHON, eventually
from scripts import install_package

pytestmark = pytest.mark.root


def test_a_gpu_job_has_its_owner_allocation_and_figures(cluster):
    script = "train --seconds 3 --cpu 0.3 --memory 100MiB --gpu-load 70 --gpu-memory 2GiB"
    script += "; head -c 30M /dev/zero >/dev/null; times"
    job = cluster.submit(
        script, "-p", "gpu", "--gres=gpu:1", "-c2", "--mem=500M", "-J", "fit", "-A", "vision", user="bob"
    )
    report = cluster.wait_until_ended(job)
    expected = {
        "kind": "slurm",
        "cluster": "sandbox",
        "nodes": ["node1"],
        "user": "bob",
        "partition": "gpu",
        "name": "fit",
        "account": "vision",
    }
    assert {key: report[key] for key in expected} == expected
    assert (report["cpu"]["allocated_cores"], report["cpu"]["requested"]) == (2, True)
    assert report["cpu"]["seconds"] == pytest.approx(seconds_in_times(cluster.output(job)), abs=0.15)
    assert report["memory"]["limit_bytes"] == 500 * MIB
    assert report["memory"]["peak_bytes"] == pytest.approx(103 * MIB, rel=0.08)
    assert report["io"]["written_bytes"] == pytest.approx(30 * MIB, rel=0.1)
    (gpu,) = report["gpus"]
    assert (gpu["index"], gpu["shared"], gpu["peak_memory_bytes"]) == (NVML_INDEX_BY_SLURM_INDEX[0], False, 2 * GIB)
    assert max(float(row["gpu_utilization_percent"] or 0) for row in cluster.rows(job)) == 70


def test_a_job_marks_its_own_charts_from_its_script_its_steps_and_python(cluster):
    install_package(cluster)
    from_python = f"PYTHONPATH={cluster.env['PYTHONPATH']} {PYTHON} -c 'import gpuyard; gpuyard.mark(3)'"
    job = cluster.submit(f"gpuyard mark start; srun gpuyard mark step 2; {from_python}; sleep 0.2")
    cluster.wait_until_ended(job)
    assert [mark["text"] for mark in cluster.json("report", job)["marks"]] == ["start", "step 2", "3"]


def seconds_in_times(output):
    return sum(float(word[2:-1]) for word in output.split() if word.startswith("0m"))


def test_each_job_gets_its_own_gpu_and_an_untouched_one_shows_at_0(cluster):
    scripts = ["train --gpu-load 20", "sleep 60", "train --gpu-load 90"]
    jobs = []
    for script in scripts:
        jobs.append(cluster.submit(script, "--gres=gpu:1"))
        cluster.wait_until_started(jobs[-1])
    for job, index, load in zip(jobs, NVML_INDEX_BY_SLURM_INDEX, (20, 0, 90), strict=True):
        eventually(lambda job=job, load=load: cluster.last_gpu_load(job) == load)
        assert [gpu["index"] for gpu in cluster.report(job)["gpus"]] == [index]
    assert [(gpu["state"], gpu["unbooked_processes"]) for gpu in cluster.json("gpus")["gpus"]] == [("booked", [])] * 3
    cluster.call("scancel", *jobs)
    assert cluster.wait_until_ended(jobs[1])["gpus"][0]["mean_utilization_percent"] == 0
    cluster.wait_until_idle()


def test_a_cpu_only_job_counts_shared_memory_but_not_the_page_cache(cluster):
    fill = "head -c 80M /dev/zero >cached; head -c 60M /dev/zero >/dev/shm/held"
    seen = cluster.folder / "seen"
    job = cluster.submit(f"{fill}; until test -e {seen}; do sleep 0.1; done; rm /dev/shm/held cached", "--mem=500M")
    cluster.wait_until_started(job)
    eventually(lambda: (cluster.report(job)["memory"]["peak_bytes"] or 0) > 60 * MIB)
    seen.touch()
    report = cluster.wait_until_ended(job)
    assert report["gpus"] == []
    assert "GPU" not in cluster.output(job)
    assert report["memory"]["peak_bytes"] == pytest.approx(63 * MIB, rel=0.1)


def test_an_array_task_is_found_by_either_id(cluster):
    array = cluster.submit("true", "--array=3-4", "-J", "sweep")
    cluster.wait_until_idle()
    tasks = [cluster.report(f"{array}_{task}") for task in (3, 4)]
    assert [task["array"] for task in tasks] == [{"job_id": int(array), "task_id": task} for task in (3, 4)]
    assert [cluster.json("report", task["id"], "--at", task["start"]) for task in tasks] == tasks
    assert f"= {array}_3 (sweep) ended" in cluster.output(tasks[0]["id"])


def test_an_array_is_summed_up_and_each_tasks_output_says_what_to_change(cluster):
    script = "train --seconds 3 --gpu-load $((SLURM_ARRAY_TASK_ID == 1 ? 90 : 0))"
    array = cluster.submit(script, "--array=1-3", "-J", "sweep", "-p", "gpu", "--gres=gpu:1")
    cluster.wait_until_idle()
    tasks = [cluster.report(f"{array}_{task}") for task in (1, 2, 3)]
    summary = cluster.report(array)["array_summary"]
    assert summary["cpu_seconds"] == pytest.approx(sum(task["cpu"]["seconds"] for task in tasks), abs=0.001)
    assert summary["mean_utilization_percent"] == pytest.approx(30, abs=8)
    assert [(found["code"], found["tasks"]) for found in summary["findings"]] == [("gpu-unused", 2), ("healthy", 1)]
    assert f"array {array} (sweep): 3 tasks" in cluster.gpuyard("report", array).stdout
    assert "`#SBATCH --gres=none`" in cluster.output(tasks[1]["id"])


def test_an_array_task_is_named_as_one_on_its_gpu_and_in_waste(cluster):
    array = cluster.submit("sleep 60", "--array=7", "-p", "gpu", "--gres=gpu:1")
    task = {"job_id": int(array), "task_id": 7}
    eventually(lambda: [one["array"] for gpu in cluster.json("gpus")["gpus"] for one in gpu["holders"]] == [task])
    eventually(lambda: [job["array"] for job in cluster.json("waste")["idle_now"]] == [task])
    assert f"{array}_7" in cluster.gpuyard("waste").stdout
    cluster.call("scancel", array)
    cluster.wait_until_idle()


def test_inside_an_arrays_last_task_a_report_is_of_that_task(cluster):
    array = cluster.submit("sleep 1; gpuyard report", "--array=1-2")
    cluster.wait_until_idle()
    assert f"= {array}_2 (wrap) has been running" in cluster.output(array)


def test_top_shows_a_job_with_what_it_asked_for(cluster):
    flags = ("-p", "gpu", "--gres=gpu:1", "-c2", "--mem=500M", "-J", "fit")
    job = cluster.submit("train --gpu-load 70 --gpu-memory 2GiB", *flags, user="bob")
    cluster.wait_until_started(job)
    line = rf"{job} +bob +fit +\d +70% +2.0G +[\d.]+/2 +\S+/500M"
    eventually(lambda: re.search(line, cluster.gpuyard("top", user="alice").stdout))
    cluster.call("scancel", job)
    cluster.wait_until_idle()


def requeue_at_once(cluster, job):
    eventually(lambda: "run\n" in cluster.output(job))
    cluster.call("scontrol", "requeue", job)
    # Slurm fails a job that starts again within the second in which its credential was revoked.
    eventually(lambda: cluster.call("squeue", "--noheader", "--format=%T", "--jobs", job).stdout == "PENDING\n", 60)
    time.sleep(1)

    def runs_again():
        cluster.call("scontrol", "update", f"job={job}", "StartTime=now", status=None)
        return cluster.output(job).count("run\n") == 2

    eventually(runs_again, 100)


def test_a_requeued_job_is_two_runs_whose_links_stay_apart(cluster):
    job = cluster.submit("echo run; sleep 60", "--requeue", "-p", "gpu")
    first = cluster.wait_until_started(job)
    requeue_at_once(cluster, job)
    cluster.call("scancel", job)
    second = cluster.wait_until_ended(job)
    assert second["url"] != first["url"]
    assert second["partition"] == "gpu"
    earlier = cluster.json("report", job, "--at", first["start"])
    assert (earlier["url"], earlier["state"], second["state"]) == (first["url"], "requeued", "ended")
    assert [listed["id"] for listed in cluster.json("jobs")["jobs"]].count(job) == 2


def test_a_job_that_was_requeued_while_the_daemon_was_away_is_found_again(cluster):
    job = cluster.submit("echo run; sleep 100", "--requeue")
    first = cluster.wait_until_started(job)
    cluster.stop_daemon()
    requeue_at_once(cluster, job)
    cluster.start_daemon()
    eventually(lambda: (report := cluster.report(job))["url"] != first["url"] and report["end"] is None)
    eventually(lambda: cluster.json("report", job, "--at", first["start"])["state"] == "requeued")
    cluster.call("scancel", job)
    cluster.wait_until_ended(job)


def test_a_kill_for_lack_of_ram_is_recorded_even_in_an_earlier_step(cluster):
    job = cluster.submit(f"srun {PYTHON} -c 'bytearray(b\"x\") * (400 << 20)'; sleep 0.5", "--mem=100M")
    cluster.wait_until_ended(job)
    # The script outlived that step, as its Epilog shows.
    report = eventually(lambda: (found := cluster.known(job))["state"] == "ended" and found)
    assert report["memory"]["oom_kills"] == 1
    assert report["memory"]["peak_bytes"] > 80 * MIB
    assert "out-of-memory" in [finding["code"] for finding in report["findings"][:2]]
    assert "`#SBATCH --mem=1G`" in cluster.output(job)


def test_an_allocations_steps_add_up_though_slurm_removes_its_cgroup_between_them(cluster):
    burn = f"srun {PYTHON} -c 'import time\nwhile time.process_time() < 0.5: pass'"
    ran = cluster.call("salloc", "sh", "-c", f"echo $SLURM_JOB_ID; {burn}; sleep 1; {burn}", user="alice")
    report = cluster.wait_until_ended(ran.stdout.strip())
    assert report["cpu"]["seconds"] == pytest.approx(1.1, abs=0.15)
    assert [listed["id"] for listed in cluster.json("jobs")["jobs"]].count(report["id"]) == 1
    assert ran.stderr.count(report["url"]) == 1


def test_run_books_only_inside_a_job_and_from_its_gpus(cluster):
    assert "srun --gres=gpu:1" in cluster.gpuyard("run", "--", "true", user="alice", status=125).stderr
    inside = "gpuyard run -- gpuyard-workload --seconds 0.1 --gpu-load 5; gpuyard run --gpus 2 -- true"
    shown = cluster.call("srun", "--gres=gpu:1", "sh", "-c", inside, user="alice", status=125).stderr
    assert cluster.report("e1")["gpus"][0]["index"] == NVML_INDEX_BY_SLURM_INDEX[0]
    assert "not among your Slurm job's GPUs" in shown
    assert cluster.report(cluster.report("e1")["slurm_job"])["kind"] == "slurm"


def test_a_run_in_a_part_of_the_node_gets_an_index_as_slurm_gives_one(cluster):
    show = "echo $CUDA_VISIBLE_DEVICES"
    script = f"{show}; gpuyard run -- sh -c '{show}'"
    slurms, ours = cluster.call("srun", "--gres=gpu:1", "sh", "-c", script, user="alice").stdout.split()
    assert ours == slurms == "0"
    listed = cluster.call("srun", "--gres=gpu:1", "gpuyard", "run", "--", "nvidia-smi", "-L", user="alice").stdout
    uuid = cluster.json("gpus")["gpus"][NVML_INDEX_BY_SLURM_INDEX[0]]["uuid"]
    assert listed == f"GPU 0: Simulated GPU (UUID: {uuid})\n"


def test_a_pools_quota_is_not_shown_what_is_booked_inside_a_job(cluster):
    for flags, count in (([], 1), (["--under-quota"], 0)):
        snapshot = ["gpuyard", "run", "--", "gpuyard", "usage", "snapshot", "--type", "envs", *flags]
        assert cluster.call("srun", "--gres=gpu:1", *snapshot, user="alice").stdout.count('"eid"') == count


def test_a_sweep_inside_a_job_shares_that_jobs_gpu(cluster):
    sweep = "for i in 1 2 3; do gpuyard run --wait --name part --gpu-memory 1g -- sleep 0.5 & done; wait"
    cluster.call("srun", "--gres=gpu:1", "sh", "-c", sweep, user="alice")
    parts = [job for job in cluster.json("jobs")["jobs"] if job["name"] == "part"]
    assert [job["gpus"][0]["index"] for job in parts] == [NVML_INDEX_BY_SLURM_INDEX[0]] * 3
