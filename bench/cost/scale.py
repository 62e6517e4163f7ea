"""Ten times the size, against the usual size."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack

from sim import Machine
from sim.level_zero_catalogue import CATALOGUES

from .figures import Row, number, ratio, verdict
from .intervals import SWEEP, USUAL_PROCESSES, WITH_CLIENTS, busy, in_turns
from .programs import INTERVAL_S, Stepped
from .reports import GROUP, streaming

MOST = 11
Setup = Callable[[ExitStack, int], Stepped]


def _machine(stack: ExitStack, gpus: int = 1) -> Machine:
    return busy(stack.enter_context(Machine(gpus=["b580"] * gpus)))


def _stream(machine: Machine) -> Stepped:
    reader = Stepped(machine, streaming(INTERVAL_S, 100_000_000))
    machine.level_zero.wait_for_streams()
    return reader


def _gpus(stack: ExitStack, factor: int) -> Stepped:
    return _stream(_machine(stack, factor))


def _metrics(stack: ExitStack, factor: int) -> Stepped:
    machine = _machine(stack)
    header, *lines = (CATALOGUES / "bmg.tsv").read_text().splitlines()
    usual = [line for line in lines if line.startswith(f"{GROUP}\t")]
    more = [
        f"{GROUP}\t3\tEXTRA_{index}\tEVENT\tUINT64\tevents\tGPU"
        for index in range((factor - 1) * len(usual))
    ]
    catalogue = machine.root / "bmg.tsv"
    catalogue.write_text("\n".join([header, *usual, *more, ""]))
    machine.level_zero[machine.gpu].use_catalogue(catalogue)
    return _stream(machine)


def _clients(stack: ExitStack, factor: int) -> Stepped:
    machine = _machine(stack)
    for index in range(10 * factor):
        machine.processes.spawn(f"job{index}").open(machine.gpu).load(render=0.001)
    return Stepped(machine, [*WITH_CLIENTS, "MaxClients", "100"])


def _processes(stack: ExitStack, factor: int) -> Stepped:
    return Stepped(busy(_machine(stack), USUAL_PROCESSES * factor), WITH_CLIENTS)


SIZES: list[tuple[str, Setup, int]] = [
    ("10 streaming GPUs against 1", _gpus, 3),
    ("Ten times the metrics", _metrics, 3),
    ("100 clients against 10", _clients, 3),
    ("1,000 processes against 100", _processes, SWEEP // 2),
]


def _grow(work: str, setup: Setup, steps: int, rounds: int) -> Row:
    with ExitStack() as stack:
        large, usual = (stack.enter_context(setup(stack, n)) for n in (10, 1))
        for reader in (large, usual):
            reader.step(3)
            reader.adopt_children()
        pairs = in_turns(lambda: large.step(steps), lambda: usual.step(steps), rounds)
        assert not large.last_line()["failing"] and not usual.last_line()["failing"]
        memory = large.kib("RssAnon") / usual.kib("RssAnon")
    row = ratio(work, pairs, "µs", MOST)
    return row._replace(
        result=f"{row.result}; memory {number(memory)}×",
        verdict=row.verdict if memory <= MOST else verdict(False),
    )


def scale(rounds: int) -> Iterator[Row]:
    return (_grow(work, setup, steps, rounds) for work, setup, steps in SIZES)
