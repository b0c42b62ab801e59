"""A job for every seed."""

import random

import healthy_jobs
import troubled_jobs
from cases import Case, series_case
from draft import Draft
from recording import Recorder

SCENARIOS = (*healthy_jobs.SCENARIOS, *troubled_jobs.SCENARIOS)
JOBS_PER_SCENARIO = 40
# Thresholds may be tuned on the first range only. Published figures come from the second.
SEEDS = {
    name: range(first, first + JOBS_PER_SCENARIO * len(SCENARIOS))
    for name, first in (("tuning", 0), ("held-out", 1_000_000))
}


def generate(seed: int) -> Case:
    scenario, job = SCENARIOS[seed % len(SCENARIOS)], Draft(random.Random(seed))
    label, setup = scenario(job), job.setup
    if scenario is not healthy_jobs.few_samples:
        job.choose_interval()
    story = (
        f"{scenario.__name__}: {setup.nodes} x {setup.gpus_per_node} {setup.card}, {setup.cores} cores, "
        f"{setup.seconds / 60:.0f} min, {'spot readings' if setup.spot_window else 'means'} every {setup.interval} s, "
        f"lacks {', '.join(sorted(job.missing)) or 'nothing'}"
    )
    return series_case(str(seed), story, label, Recorder(setup, job.phases, job.rng).rows(), job.missing_columns())
