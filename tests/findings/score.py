"""Prints, as Markdown, how often the first finding is right, on generated jobs and on real traces.

Precision: of the jobs given a first finding, the share for which it is a right one.
Recall: of the jobs with a cause, the share whose first finding is a right one.
"""

import argparse
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

from cases import Case, Health
from generated import SEEDS, generate
from real import real_cases, traces_folder
from scoring import Outcome, diagnose, having, misses, tables


def diagnose_seed(seed: int) -> Outcome:
    return diagnose(generate(seed))


def show(title: str, outcomes: Sequence[Outcome], with_misses: bool) -> None:
    unclear = len(having(Health.UNCLEAR, outcomes))
    print(f"## {title}\n\n{len(outcomes)} jobs; {unclear} allow either verdict, and count towards precision only.\n")
    print(*tables(outcomes), "", sep="\n")
    if with_misses:
        print(*misses(outcomes), "", sep="\n")


def find_case(name: str) -> Case:
    if name.isdigit():
        return generate(int(name))
    traces = traces_folder()
    for case in real_cases(traces) if traces else ():
        if case.name == name:
            return case
    sys.exit(f"{name} is neither a seed nor a trace under GPUYARD_TEST_CORPUS")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", nargs="+", choices=[*SEEDS, "real"], default=["held-out", "real"])
    parser.add_argument("--misses", action="store_true", help="list each miss, except those of the held-out seeds")
    parser.add_argument("--csv", metavar="SEED|TRACE", help="print that job's log instead")
    arguments = parser.parse_args()
    if arguments.csv:
        case = find_case(arguments.csv)
        print(f"{case.story}; {' or '.join(case.label.accepted)}", *case.flags, file=sys.stderr)
        sys.stdout.write(case.text)
        return
    for jobs in arguments.jobs:
        if jobs in SEEDS:
            with ProcessPoolExecutor() as pool:
                outcomes = list(pool.map(diagnose_seed, SEEDS[jobs], chunksize=20))
            show(f"Generated jobs, {jobs} seeds", outcomes, arguments.misses and jobs != "held-out")
        elif traces := traces_folder():
            show("Real traces, model-labelled", list(map(diagnose, real_cases(traces))), arguments.misses)
        else:
            print("Real traces are left out: GPUYARD_TEST_CORPUS is not set.", file=sys.stderr)


if __name__ == "__main__":
    main()
