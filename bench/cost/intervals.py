"""What an interval costs, in stepped time. The two sides of a ratio take turns."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from harness.meter import Meter
from sim import Machine

from .figures import Pairs, Row, ratio
from .programs import INTERVAL_S, READER, WALK, Command, Program, Stepped

DEFAULTS: Command = [READER, str(INTERVAL_S)]
WITH_CLIENTS: Command = [*DEFAULTS, "ClientsBy", "process"]
USUAL_PROCESSES, USUAL_DESCRIPTORS = 100, 10
SWEEP = 64  # intervals in which every process is scanned once


def in_turns(
    ours: Callable[[], float], baseline: Callable[[], float], count: int
) -> Pairs:
    return [(ours(), baseline()) for _ in range(count)]


def busy(machine: Machine, processes: int = 0) -> Machine:
    for gpu in machine.gpus:
        gpu.load(copy=0.5)
    for _ in range(processes):
        machine.processes.spawn("daemon", files=USUAL_DESCRIPTORS)
    return machine


def _offer_fdinfo(machine: Machine) -> None:
    """intel_gpu_top looks for clients only if a descriptor of its own has fdinfo."""
    text = machine.processes.init.open(machine.gpu).fdinfo()
    machine.processes.init.close(next(iter(machine.processes.clients)))
    for fd in range(64):
        machine.tree.file(f"/proc/self/fdinfo/{fd}", text)


def _against_top(work: str, processes: int, rounds: int) -> Iterator[Row]:
    top: Command = ["intel_gpu_top", "-J", "-s", str(INTERVAL_S * 1000)]
    with ExitStack() as stack:

        def start(command: Command, caller: str = "") -> tuple[Stepped, Meter]:
            machine = busy(stack.enter_context(Machine(gpus=["a770"])), processes)
            if processes:
                _offer_fdinfo(machine)
            meter = Meter(machine, caller)
            env = meter.env if caller else None
            return stack.enter_context(Stepped(machine, command, env)), meter

        def calls(command: Command, caller: str) -> float:
            program, meter = start(command, caller)
            meter.take()
            program.step(4)
            return meter.take()["system calls"] / 4

        (ours, _), (theirs, _) = start(DEFAULTS), start(top)
        pairs = in_turns(lambda: ours.step(10), lambda: theirs.step(10), 3 * rounds)
        assert ours.last_line()["values"] > 20 and not ours.last_line()["failing"]
        counts = calls(DEFAULTS, READER.name), calls(top, "intel_gpu_top")
    yield ratio(work, pairs, "µs", 0.5)
    row = ratio("Its system calls", [counts], "calls")
    yield row._replace(result=row.result.partition(" ")[0])


def load(rounds: int) -> Iterator[Row]:
    if not shutil.which("intel_gpu_top"):
        yield Row("An interval of an A770")
        return
    work = f"An interval of an A770, among {USUAL_PROCESSES} processes"
    yield from _against_top(work, USUAL_PROCESSES, rounds)
    yield from _against_top("The same, if the baseline skips clients", 0, rounds)


def clients(rounds: int) -> Iterator[Row]:
    with Program([WALK, str(rounds)], os.environ) as walk:
        lines = [walk.line() for _ in range(2 * rounds)]
    assert all(line["descriptors"] >= 100_000 for line in lines)
    pairs = [(line["walk_ms"], line["scan_ms"]) for line in lines]
    yield ratio("Clients among 100,000 descriptors", pairs[:rounds], "ms", 1 / 30)
    yield ratio("The same, as before Linux 6.2", pairs[rounds:], "ms", 1 / 30)
