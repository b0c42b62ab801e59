"""Findings on jobs whose cause is known. `./dev bench findings` scores many more, and lists the misses."""

import pytest
from generated import SCENARIOS, SEEDS, generate
from real import real_cases, traces_folder
from real_labels import LABELS
from scoring import causes_named_first, diagnose, healthy_warned, misses

JOBS_PER_SCENARIO = 4
# In percent: what holds today, so that a change of the rules cannot make it worse unnoticed.
GENERATED_LEAST_NAMED_FIRST, GENERATED_MOST_WARNED = 97, 0
REAL_LEAST_NAMED_FIRST, REAL_MOST_WARNED = 100, 0


def check(cases, least_named_first, most_warned):
    outcomes = [diagnose(case) for case in cases]
    listing = "\n".join(misses(outcomes))
    assert causes_named_first(outcomes).percent >= least_named_first, listing
    assert healthy_warned(outcomes).percent <= most_warned, listing


def test_generated_jobs_get_their_cause_and_healthy_ones_no_warning():
    seeds = SEEDS["tuning"][: JOBS_PER_SCENARIO * len(SCENARIOS)]
    check(map(generate, seeds), GENERATED_LEAST_NAMED_FIRST, GENERATED_MOST_WARNED)


def test_real_jobs_get_their_cause_and_healthy_ones_no_warning():
    traces = traces_folder()
    if traces is None or not traces.is_dir():
        pytest.skip("GPUYARD_TEST_CORPUS has no traces of real jobs")
    cases = real_cases(traces)
    assert {case.name for case in cases} == set(LABELS)
    check(cases, REAL_LEAST_NAMED_FIRST, REAL_MOST_WARNED)
