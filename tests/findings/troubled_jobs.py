"""Jobs with one known cause. Where the log lacks the readings that tell it, the label is what the rest can show."""

from dataclasses import replace

from cases import GIB, NOTHING, Label, troubled, unclear
from draft import Draft
from recording import Phase

# Of the card's memory: below this, "a small workload" is a fair reading when nothing else explains a low load.
LITTLE_MEMORY = 0.3


def unexplained(job: Draft, work: Phase, *others: str) -> Label:
    small = ("small-workload",) if job.has("gpu memory") and work.gpu_memory < LITTLE_MEMORY else ()
    return troubled("gpu-low", *small, *others)


def starved(job: Draft, workers: float) -> Phase:
    """Workers finish their batches together; the GPU drains the queue, and waits for the next round."""
    work, step = job.training(), job.spread(0.03, 0.5)
    batch_seconds = workers * step / job.between(0.12, 0.6)
    duty = workers * step / batch_seconds
    # The training process is busy only while it has a batch.
    cores = job.ranks * (workers * job.between(0.95, 1) + duty)
    memory = job.between(0.1, 0.85)
    return replace(work, duty=duty, period=batch_seconds, cores=cores, cores_wander=0.01, gpu_memory=memory)


def loaders_fill_the_cores(job: Draft) -> Label:
    work = starved(job, job.setup.cores / job.ranks)
    job.goes_wrong(work)
    if not job.has("cpu"):
        return unexplained(job, work)
    return troubled("cpu-bound") if job.has("allocation") else troubled("cpu-bound", "gpu-low")


def too_few_loaders(job: Draft) -> Label:
    workers = job.rng.choice((2, 3, 4, 4, 6, 8))
    job.setup.cores = job.ranks * workers * job.rng.choice((2, 3, 4))
    work = starved(job, workers)
    job.goes_wrong(work)
    return troubled("cpu-bound") if job.has("cpu") else unexplained(job, work)


def one_core_each(job: Draft, work: Phase) -> Phase:
    return replace(work, cores=job.ranks * job.between(0.95, 1.15), cores_wander=0.01)


def no_loaders(job: Draft) -> Label:
    """The training process loads a batch, and then trains on it."""
    work = one_core_each(job, starved(job, 1))
    job.goes_wrong(work)
    return troubled("single-core-bound") if job.has("cpu") else unexplained(job, work)


def python_between_kernels(job: Draft) -> Label:
    work = replace(job.training(), load=job.between(12, 55), effort=0.4, gpu_memory=job.between(0.04, 0.6))
    job.steady(one_core_each(job, work))
    return troubled("single-core-bound") if job.has("cpu") else unexplained(job, work)


def waiting(job: Draft) -> Phase:
    work, duty = job.training(), job.between(0.05, 0.45)
    cores = job.ranks * (duty * job.between(0.6, 1) + 0.03)
    return replace(work, duty=duty, period=job.spread(0.5, 40), cores=cores, to_gpu=duty * work.to_gpu)


def slow_storage(job: Draft) -> Label:
    work = replace(waiting(job), read_bytes=job.spread(1e7, 4e8), io_pressure=job.between(40, 90))
    job.goes_wrong(work)
    if job.has("cpu"):
        return troubled("stalled")
    return unexplained(job, work, "stalled") if job.has("io") else unexplained(job, work)


def slow_network(job: Draft) -> Label:
    work = replace(waiting(job), read_bytes=0, io_pressure=0)
    job.goes_wrong(work)
    return troubled("stalled") if job.has("cpu") else unexplained(job, work)


def copies_between_kernels(job: Draft) -> Label:
    """The process copies while the GPU waits; from pageable memory, at half the link's speed."""
    duty = job.between(0.15, 0.55)
    link = (1 - duty) * job.between(0.45, 0.95)
    to_gpu, from_gpu = job.rng.choice(((link, 0.02), (link, 0.02), (0.6 * link, 0.4 * link), (0.03, link)))
    work = one_core_each(job, replace(job.training(), duty=duty, to_gpu=to_gpu, from_gpu=from_gpu))
    job.goes_wrong(work)
    if job.has("pcie"):
        return troubled("transfer-bound")
    # Without PCIe, this log is the same as that of a job with no loaders.
    return unexplained(job, work, "single-core-bound") if job.has("cpu") else unexplained(job, work)


def small_model(job: Draft) -> Label:
    """Neither the training process nor its loaders are ever saturated."""
    job.setup.cores = job.ranks * job.rng.choice((4, 6, 8))
    work = replace(job.training(), load=job.between(10, 45), effort=0.3, gpu_memory=job.between(0.02, 0.12))
    job.steady(replace(work, cores=job.setup.cores * job.between(0.4, 0.55), cores_wander=0.25))
    if not job.has("gpu memory"):
        return troubled("gpu-low")
    return troubled("small-workload") if job.has("cpu") else troubled("small-workload", "gpu-low")


def fits_no_pattern(job: Draft) -> Label:
    job.setup.cores = job.ranks * job.rng.choice((8, 12, 16))
    cores = job.setup.cores * job.between(0.3, 0.5)
    job.steady(replace(job.training(), duty=job.between(0.2, 0.55), cores=cores, cores_wander=0.3))
    return troubled("gpu-low")


def runs_on_the_cpu(job: Draft) -> Label:
    context = job.rng.choice((0, 0.02))
    job.steady(Phase(gpu_memory=context, cores=job.rng.choice((1, job.setup.cores)), cores_wander=0.01, memory=0.6))
    job.phases = [replace(phase, load=0, to_gpu=0) for phase in job.phases]
    return troubled("gpu-unused")


def uses_one_gpu_of_several(job: Draft) -> Label:
    job.shape(1, job.rng.choice((2, 4, 8)))
    work = job.training()
    job.steady(replace(work, cores=work.cores / job.ranks))
    idle = dict.fromkeys(range(1, job.setup.gpus), Phase(gpu_memory=job.rng.choice((0, 0.01))))
    job.phases = [replace(phase, ranks=idle) for phase in job.phases]
    return troubled("gpu-unused")


def spinning(job: Draft, work: Phase) -> Label:
    job.goes_wrong(one_core_each(job, replace(work, load=100, duty=1, effort=job.between(0.02, 0.12))))
    if job.has("power") or job.has("sm activity"):
        return troubled("gpu-busy-waiting", "hung")
    return unclear("healthy", NOTHING, "cpu-overallocated")


def stuck_in_a_collective(job: Draft) -> Label:
    job.several_gpus()
    return spinning(job, replace(job.training(), to_gpu=0.0002, from_gpu=0.0002))


def kernels_wait_on_host_memory(job: Draft) -> Label:
    return spinning(job, replace(job.training(), to_gpu=job.between(0.1, 0.4)))


def straggler(job: Draft) -> Label:
    """One rank, or one node, waits for its data. Its peers spin in the collective, and so read as fully busy."""
    job.several_gpus()
    setup, work, duty = job.setup, job.training(), job.between(0.25, 0.65)
    late = range(setup.gpus_per_node) if setup.nodes > 1 else [job.rng.randrange(setup.gpus)]
    peers = replace(work, effort=duty * work.effort + (1 - duty) * 0.1)
    job.goes_wrong(replace(peers, ranks=dict.fromkeys(late, replace(work, duty=duty))))
    return troubled("gpu-imbalance")


def uneven_shards(job: Draft) -> Label:
    """The others sleep until the first GPU, which has the most to do, is done."""
    job.several_gpus()
    work = job.training()
    lighter = {rank: replace(work, duty=job.between(0.25, 0.6)) for rank in range(1, job.setup.gpus)}
    job.steady(replace(work, ranks=lighter))
    return troubled("gpu-imbalance")


def gpu_memory_creeps_up(job: Draft) -> Label:
    job.needs("gpu memory")
    work, full, share = job.training(), job.between(0.975, 0.998), job.between(0.3, 0.98)
    job.lay_out((share, replace(work, gpu_memory_end=full)), (1 - share, replace(work, gpu_memory=full)))
    return troubled("gpu-memory-full")


def clocks_held_down(job: Draft) -> Label:
    job.needs("clocks")
    work, reason = job.training(), job.rng.choice(("heat", "heat", "hardware"))
    slowed = replace(work, throttle=reason, effort=work.effort * (0.7 if reason == "heat" else 0.35))
    job.goes_wrong(job.rng.choice((slowed, replace(work, ranks={0: slowed}))))
    return troubled("gpu-throttled")


def prepares_data_first(job: Draft) -> Label:
    job.lasts_at_least(1800)
    work, share = job.training(), job.between(0.3, 0.8)
    cores = job.rng.choice((0.2, 1, job.setup.cores))
    preparing = Phase(cores=cores, memory=work.memory, gpu_memory=job.rng.choice((0, 0.02)), read_bytes=2e8)
    job.lay_out((share, preparing), (1 - share, work))
    return troubled("slow-start")


def forgotten_allocation(job: Draft) -> Label:
    job.lasts_at_least(1800)
    work, share = job.training(), job.between(0.3, 0.85)
    notebook, shell = replace(job.pause(work, 0), cores=0.01), Phase(cores=0.001, memory=0.01)
    job.lay_out((1 - share, work), (share, job.rng.choice((notebook, shell, job.pause(work, 0)))))
    return troubled("idle-tail")


def too_many_cores(job: Draft) -> Label:
    job.shape(1, job.rng.choice((0, 0, 1, 2)))
    job.needs("cpu", "allocation")
    job.lasts_at_least(900)
    job.setup.cores = job.ranks * job.rng.choice((24, 32, 64))
    work = job.training() if job.setup.gpus else Phase(memory=0.6, cores_wander=0.01)
    job.steady(replace(work, cores=job.ranks * job.rng.choice((1, 1, 2, 4))))
    return troubled("cpu-overallocated")


def too_much_memory(job: Draft) -> Label:
    job.needs("cpu", "allocation")
    job.lasts_at_least(900)
    job.setup.memory = job.rng.choice((128, 256, 512)) * GIB
    job.steady(replace(job.training(), memory=job.between(0.02, 0.12)))
    return troubled("memory-overallocated")


def leaks_until_killed(job: Draft) -> Label:
    job.needs("cpu", "allocation")
    job.setup.killed_for_memory = True
    job.steady(replace(job.training(), memory_end=job.between(0.9, 1)))
    job.phases.pop()
    return troubled("out-of-memory")


SCENARIOS = (
    loaders_fill_the_cores,
    too_few_loaders,
    no_loaders,
    python_between_kernels,
    slow_storage,
    slow_network,
    copies_between_kernels,
    small_model,
    fits_no_pattern,
    runs_on_the_cpu,
    uses_one_gpu_of_several,
    stuck_in_a_collective,
    kernels_wait_on_host_memory,
    straggler,
    uneven_shards,
    gpu_memory_creeps_up,
    clocks_held_down,
    prepares_data_first,
    forgotten_allocation,
    too_many_cores,
    too_much_memory,
    leaks_until_killed,
)
