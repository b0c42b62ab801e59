"""Jobs that must get no warning."""

from dataclasses import replace

from cases import GIB, NOTHING, Health, Label, healthy
from draft import Draft
from recording import Phase


def steady_training(job: Draft) -> Label:
    job.steady(job.training())
    return healthy()


def checkpoints(job: Draft) -> Label:
    work, share = job.training(), job.between(0.02, 0.1)
    saving = replace(job.pause(work, 0), from_gpu=0.1, written_bytes=job.spread(1e8, 2e9), io_pressure=40)
    job.lay_out((1 - share, work), (share, saving), cycles=job.rng.randint(3, 40))
    return healthy()


def validation_passes(job: Draft) -> Label:
    """Without a backward pass the GPUs outrun the loaders, which restart at each epoch."""
    work, share = job.training(), job.between(0.05, 0.18)
    validating = replace(work, duty=job.between(0.3, 0.7), cores=job.setup.cores, to_gpu=2 * work.to_gpu)
    job.lay_out((0.985 - share, work), (share, validating), (0.015, job.pause(work, 0)), cycles=job.rng.randint(3, 50))
    return healthy()


def pcie_bursts(job: Draft) -> Label:
    work, share = job.training(), job.between(0.03, 0.2)
    loading = replace(work, to_gpu=job.between(0.4, 0.9), duty=job.between(0.7, 1))
    job.lay_out((1 - share, work), (share, loading), cycles=job.rng.randint(5, 80))
    return healthy()


def overlapped_copies(job: Draft) -> Label:
    """Gradients cross PCIe all the time, behind the kernels."""
    job.several_gpus()
    job.steady(replace(job.training(), to_gpu=job.between(0.15, 0.5), from_gpu=job.between(0.15, 0.4)))
    return healthy()


def start_up_and_tail(job: Draft) -> Label:
    work, seconds = job.training(), job.setup.seconds
    start, tail = min(job.between(0.06, 0.14) * seconds, 900), min(job.between(0.02, 0.06) * seconds, 400)
    job.phases = [*job.start_up(work, start), replace(work, seconds=seconds - start - tail), job.pause(work, tail)]
    return healthy()


def warm_up(job: Draft) -> Label:
    """Kernels are compiled, and then the first epoch fills the page cache."""
    work, cold = job.training(), job.between(0.03, 0.1)
    compiling = replace(work, duty=0.1, period=8, cores=job.ranks)
    first_epoch = replace(work, duty=job.between(0.4, 0.7), read_bytes=4e8, io_pressure=30)
    job.lay_out((0.03, compiling), (cold, first_epoch), (0.97 - cold, work))
    return healthy()


def reserved_memory(job: Draft) -> Label:
    """JAX, vLLM and TensorFlow take a fixed share at once, and never more."""
    work = replace(job.training(), gpu_memory=job.rng.choice((0.76, 0.91, 0.95, 0.975)))
    job.steady(work)
    job.phases[1] = replace(job.phases[1], gpu_memory=work.gpu_memory, gpu_memory_end=None)
    return healthy("gpu-memory-full") if work.gpu_memory > 0.9 else healthy()


def sampling_gaps(job: Draft) -> Label:
    job.steady(job.training())
    seconds = job.setup.seconds
    starts = [job.between(0.1, 0.85) * seconds for _ in range(job.rng.randint(1, 4))]
    job.setup.gaps = [(start, start + job.between(0.02, 0.12) * seconds) for start in starts]
    return healthy()


def at_the_power_limit(job: Draft) -> Label:
    job.steady(replace(job.training(), effort=1, throttle="power"))
    return healthy()


def data_on_the_gpu(job: Draft) -> Label:
    """A language model needs one core per GPU, and that core is no bottleneck."""
    job.setup.cores = job.ranks * job.rng.choice((1, 2, 4))
    job.steady(replace(job.training(), cores=1.02 * job.ranks, cores_wander=0.01, to_gpu=0.0005))
    return healthy("cpu-overallocated") if job.setup.cores == 4 * job.ranks else healthy()


def memory_bound_kernels(job: Draft) -> Label:
    """Solvers and token generation are as fast as they can be at half the power, in little memory."""
    job.steady(replace(job.training(), effort=job.between(0.35, 0.55), gpu_memory=job.between(0.05, 0.6)))
    return healthy()


def first_rank_keeps_the_books(job: Draft) -> Label:
    job.several_gpus()
    work = replace(job.training(), load=job.between(97, 100))
    first = replace(work, load=work.load - job.between(2, 7), gpu_memory=work.gpu_memory + 0.03)
    job.steady(replace(work, ranks={0: first}))
    return healthy()


def sweep_of_runs(job: Draft) -> Label:
    """One process after another, each with its own start-up."""
    work, share = job.training(), job.between(0.03, 0.1)
    job.lay_out((1 - share, work), (share, Phase(cores=job.ranks, memory=0.1)), cycles=job.rng.randint(3, 12))
    return healthy()


def cpu_only(job: Draft) -> Label:
    job.shape(job.rng.choice((1, 1, 2, 8)), 0)
    job.needs("cpu")
    job.setup.cores = job.rng.choice((1, 4, 16, 48, 128))
    work = Phase(cores=job.setup.cores * job.between(0.92, 1), cores_wander=0.01, memory=job.between(0.5, 0.85))
    share = job.between(0, 0.06)
    job.lay_out((1 - share, work), (share, replace(work, cores=0.7, written_bytes=3e8)), cycles=job.rng.randint(1, 20))
    return healthy() if job.has("allocation") else Label(Health.HEALTHY, (NOTHING, "healthy"))


def debugging_fraction(job: Draft) -> Label:
    """Someone steps through code on a slice of a card. A note on the low load is fair; a warning is not."""
    job.shape(1, 1)
    job.needs("gpu memory", "name")
    job.setup.fraction, job.setup.cores, job.setup.memory = job.rng.choice((1, 2, 4)) * GIB, 2, 8 * GIB
    job.setup.seconds = job.spread(300, 7200)
    trying = replace(job.training(), load=job.between(8, 45), effort=0.3, cores=1)
    share = job.between(0.1, 0.6)
    job.lay_out((share, trying), (1 - share, replace(job.pause(trying, 0), cores=0.02)), cycles=job.rng.randint(3, 15))
    notes = ("gpu-low", "small-workload", "stalled", "single-core-bound", "idle-tail")
    return Label(Health.HEALTHY, (NOTHING, "healthy", *notes))


def few_samples(job: Draft) -> Label:
    job.setup.seconds = job.setup.interval = job.rng.choice((1, 5, 30))
    work = job.training()
    job.phases = [
        *job.start_up(work, job.setup.interval),
        replace(work, seconds=job.between(0, 2.9) * job.setup.interval),
    ]
    return Label(Health.HEALTHY, ("too-short",))


SCENARIOS = (
    steady_training,
    checkpoints,
    validation_passes,
    pcie_bursts,
    overlapped_copies,
    start_up_and_tail,
    warm_up,
    reserved_memory,
    sampling_gaps,
    at_the_power_limit,
    data_on_the_gpu,
    memory_bound_kernels,
    first_rank_keeps_the_books,
    sweep_of_runs,
    cpu_only,
    debugging_fraction,
    few_samples,
)
