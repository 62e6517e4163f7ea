"""How long `usage` takes for a year of jobs, on one host and on a fleet."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import ledger
from sim import paths

from .figures import Row, spread

FORMS: dict[str, list[str]] = {
    "as a table": [],
    "as JSON": ["--json"],
    "as CSV": ["--csv"],
    "one job": ["--by", "job", "--name", "50000"],
    "a month by user": ["--by", "user", "--since", "2026-11", "--until", "2026-12"],
}


def _time_ms(words: list[str]) -> float:
    command = [str(paths.COMMAND), "usage", *words]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, code, used = os.wait4(process.pid, 0)
    assert code == 0
    return 1000 * float(used.ru_utime + used.ru_stime)


def usage(rounds: int) -> Iterator[Row]:
    for hosts, work in [(1, "100,000 jobs"), (100, "100 ledgers of 1,000 jobs")]:
        jobs = 100_000 // hosts
        with tempfile.TemporaryDirectory() as folder:
            for n in range(hosts):
                uses = ledger.year_of_jobs(jobs, first=1 + n * jobs)
                ledger.make(Path(folder, f"node{n}.db"), uses)
            for form, words in FORMS.items():
                times = [_time_ms([*words, folder]) for _ in range(rounds)]
                yield Row(f"`usage` of {work}, {form}", result=spread(times, " ms"))
