"""Fails one call after another, each in a collectd of its own, and judges the result.

A run without faults lists the calls, and gives the readings to compare with.
"""

from __future__ import annotations

import errno
import functools
import glob
import operator
import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import stage
from harness import Collectd, Reading, Refused
from sim import Machine
from sim.level_zero import Result

MACHINES = {"b580": "7.2", "max": "6.12", "meteor-lake": "6.12"}  # and their kernels
# Faults strike from start-up until this many intervals have passed.
FAULTY_STEPS = 2
# Enough for the longest back-off that so short a fault can cause.
RECOVERY_STEPS = 12
LEVEL_ZERO = "level_zero"
ERRORS = {
    "alloc": errno.ENOMEM,
    "spawn": errno.EAGAIN,
    "stat": errno.ENOMEM,
    "open": errno.EMFILE,
    "read": errno.EIO,
    "ioctl": errno.ENOMEM,  # with EIO, i915 says that it is wedged
    "socket": errno.EMFILE,
    "perf_open": errno.EMFILE,
    "perf_read": errno.EIO,
}
KINDS = (*ERRORS, LEVEL_ZERO)


class Case(NamedTuple):
    """The nth call of a kind; if `lasting`, all of that kind after it too.

    `what` and `skip` name the same call in a way that threads cannot disturb.
    """

    machine: str
    kind: str
    what: str
    skip: int
    lasting: bool


class Footprint(NamedTuple):
    descriptors: int
    threads: int
    children: int
    gpu_descriptors: int


class Reference(NamedTuple):
    calls: list[tuple[str, str]]
    readings: list[Reading]
    footprint: Footprint


def footprint(d: Collectd) -> Footprint:
    return Footprint(
        stage.descriptor_count(d.pid),
        stage.thread_count(d.pid),
        len(stage.children(d.pid)),
        len(d.machine.descriptors.names()),
    )


def prepare(name: str) -> Machine:
    m = Machine(name, kernel={"version": MACHINES[name]})
    stage.set_stage(m)
    m.ration()
    m.activity.trace()
    return m


@functools.cache
def reference(name: str) -> Reference:
    with prepare(name) as m, Collectd(m, stage.CONFIG, stage.INTERVAL) as d:
        readings = [d.first, *d.steps(FAULTY_STEPS)]
        calls = [(action.kind, action.what) for action in m.activity.log]
        calls += [(LEVEL_ZERO, call) for call in m.level_zero.calls.elements()]
        readings += d.steps(RECOVERY_STEPS)
        stage.check_against_scenario(m, d.last)
        assert len(stage.children(d.pid)) == 1
        return Reference(calls, readings, footprint(d))


def cases(name: str, kind: str, lasting: bool) -> list[Case]:
    """A lasting fault starts at the first use of each file, event or call site."""
    seen: Counter[str] = Counter()
    found = []
    for what in (what for each, what in reference(name).calls if each == kind):
        if not (lasting and seen[what]):
            found.append(Case(name, kind, what, seen[what], lasting))
        seen[what] += 1
    return found


def inject(m: Machine, case: Case) -> Callable[[], bool]:
    """Returns a function that ends the fault, and tells whether it has struck."""
    if case.kind == LEVEL_ZERO:
        driver = m.level_zero
        once = driver.fail(case.what, Result.UNKNOWN, nth=case.skip + 1, times=1)
        rest = driver.fail(
            None, Result.UNKNOWN, when=lambda: case.lasting and once.hits
        )
        return lambda: end(once.hits, once.clear, rest.clear)
    code = ERRORS[case.kind]
    # The status file is named after the configuration's path, which is temporary.
    pattern = re.sub(r"(?<=status-)[0-9a-f]{8}$", "*", glob.escape(case.what))
    first = m.activity.fail(case.kind, pattern, code, skip=case.skip, times=1)
    later = m.activity.fail(
        case.kind, "*", code, when=lambda: case.lasting and first.hits
    )
    return lambda: end(first.hits, first.end, later.end)


def end(hits: int, *enders: Callable[[], None]) -> bool:
    for ender in enders:
        ender()
    return hits > 0


class Judge:
    """Steps a collectd, and holds each reading against the same one without faults."""

    def __init__(self, d: Collectd, truth: Reference) -> None:
        self._collectd = d
        self._truth = truth
        self._number = 0
        self._totals: dict[str, float] = {}
        self._check(d.first)

    def step(self) -> list[str]:
        """Returns the series that are missing."""
        self._number += 1
        return self._check(self._collectd.step())

    def see_recovery(self) -> None:
        while missing := self.step():
            assert self._has_steps_left(), f"lost: {missing}"
        alarms = [n for n in self._collectd.notifications if n.severity != "okay"]
        assert not alarms, alarms
        # Files that a source reads as it starts stay open for a few reads.
        most = self._truth.footprint
        while not all(map(operator.le, left := footprint(self._collectd), most)):
            assert self._has_steps_left(), f"{left} is more than {most}"
            assert not self.step()

    def _has_steps_left(self) -> bool:
        return self._number + 1 < len(self._truth.readings)

    def _check(self, reading: Reading) -> list[str]:
        # A series may start earlier than it does without faults.
        truth = self._truth.readings[max(self._number, 1)]
        wrong = stage.wrong_values(self._collectd.machine, reading, truth, self._totals)
        assert not wrong, f"read {self._number}: {wrong}"
        return stage.missing(reading, truth)


def run(case: Case) -> str:
    """Returns how it went, if that was well."""
    truth = reference(case.machine)
    with prepare(case.machine) as m:
        end_fault = inject(m, case)
        d = Collectd(m, stage.CONFIG, stage.INTERVAL)
        try:
            with d:
                judge = Judge(d, truth)
                for _ in range(FAULTY_STEPS):
                    judge.step()
                assert end_fault(), "the call was not made"
                judge.see_recovery()
        except Refused:
            # Monitoring with half a configuration would be worse.
            assert case.kind == "alloc" and not m.activity.counts["open"], d.output
            assert d.process.returncode == 1 and d.logged("error", "emory"), d.output
            m.take_reports()  # collectd calls no shutdown on this way out
            return "refused its configuration"
        assert not any(session.alive for session in m.level_zero.sessions)
        return "recovered"
