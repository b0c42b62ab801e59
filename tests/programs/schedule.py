"""Runs trials in turn on sets of cores, with those that hang left standing beside them."""

from __future__ import annotations

import contextlib
import json
import queue
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from catalogue import Trial
from launching import Program, Site
from product import SuiteError

TYPICAL_START_UP_SECONDS = 8
TRIAL_ERRORS = (SuiteError, OSError, json.JSONDecodeError)


class Schedule:
    """Fills `run["trials"]`. A trial that fails leaves its error as its record, and the others still run."""

    def __init__(self, site: Site, run: dict[str, Any], out: Path | None, deadline: float) -> None:
        self._site, self._run, self._out, self._deadline = site, run, out, deadline
        self._saving = threading.Lock()

    def _keep(self, trial: Trial, record: Callable[[], dict[str, Any]]) -> None:
        try:
            result = record()
        except TRIAL_ERRORS as error:
            self._keep_error(trial, error)
        else:
            self._save(trial, result)

    def _keep_error(self, trial: Trial, error: Exception) -> None:
        print(f"{trial.name}: {error}", file=sys.stderr)
        self._save(trial, {"error": str(error)})

    def _save(self, trial: Trial, record: dict[str, Any]) -> None:
        with self._saving:
            self._run["trials"][trial.name] = record
            self._run["daemon_log"] = self._site.daemon.log()
            if self._out is not None:
                draft = self._out.with_name(f"{self._out.name}.draft")
                draft.write_text(json.dumps(self._run, separators=(",", ":")) + "\n")
                draft.replace(self._out)

    def _has_time(self, trial: Trial, seconds: float) -> bool:
        fits = time.monotonic() + TYPICAL_START_UP_SECONDS + seconds < self._deadline
        print(f"{'running' if fits else 'no time for'} {trial.name}", file=sys.stderr)
        return fits

    def _run_to_its_end(self, trial: Trial, cores: list[int]) -> dict[str, Any]:
        with contextlib.closing(Program(self._site, trial, cores)) as program:
            program.wait_until_training(self._deadline)
            program.start_neighbours()
            return program.record_at_the_end(self._deadline)

    def _run_each(self, trials: list[Trial], core_sets: list[list[int]]) -> None:
        free: queue.Queue[list[int]] = queue.Queue()
        for cores in core_sets:
            free.put(cores)

        def run_one(trial: Trial) -> None:
            cores = free.get()
            try:
                if self._has_time(trial, self._site.seconds * (2.5 if trial.case.idles and not trial.fixed else 1)):
                    self._keep(trial, partial(self._run_to_its_end, trial, cores))
            finally:
                free.put(cores)

        with ThreadPoolExecutor(len(core_sets)) as pool:
            list(pool.map(run_one, trials))

    def run(self, trials: list[Trial], core_sets: list[list[int]], standstill_seconds: float) -> None:
        with contextlib.ExitStack() as closing:
            standing: list[Program] = []
            for trial in trials:
                if trial.hangs and self._has_time(trial, self._site.seconds + standstill_seconds):
                    program = closing.enter_context(contextlib.closing(Program(self._site, trial, core_sets[0])))
                    try:
                        program.wait_until_training(self._deadline)
                    except TRIAL_ERRORS as error:
                        self._keep_error(trial, error)
                    else:
                        time.sleep(self._site.seconds + 1)  # Until it hangs, it needs its cores.
                        standing.append(program)
            ripe = min(time.monotonic() + standstill_seconds, self._deadline)

            self._run_each([trial for trial in trials if not trial.hangs], core_sets)

            if standing:
                time.sleep(max(0, ripe - time.monotonic()))
            for program in standing:
                self._keep(program.trial, program.record)
