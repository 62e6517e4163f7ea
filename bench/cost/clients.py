"""What finding and reading clients costs."""

from __future__ import annotations

import itertools
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import closing

from guest.cards import A770, Setup
from guest.machine import Guest
from harness import Collectd
from sim import Machine

from .figures import Pairs, Row, fraction
from .programs import INTERVAL_S, READER, WALK, Program, Stepped, cpu_us


def _pairs(output: str, kind: str) -> Pairs:
    lines = [json.loads(line) for line in output.splitlines()]
    return [(line["ms"], line["scan_ms"]) for line in lines if line["kind"] == kind]


def search(rounds: int) -> Iterator[Row]:
    output = subprocess.check_output([str(WALK), str(rounds), "1000"], text=True)
    for kind, work in {
        "asleep": "Finding clients among 100,000 descriptors",
        "running": "The same, if every process has run",
        "old": "The same, as before Linux 6.2",
    }.items():
        yield fraction(work, _pairs(output, kind), "ms")


def listed(rounds: int) -> Iterator[Row]:
    with closing(Guest(Setup("6.12", (A770,)))) as guest:
        shutil.copy(WALK, guest.folder)
        for _ in range(4):
            guest.gpu.load("render", 2, jobs=1, stay_s=3600)
        minor = guest.gpu.card_name.removeprefix("card")
        for processes in (100, 1000):
            output = guest.run(f"/job/walk {rounds} {processes} {minor} 128")
            work = f"Finding clients by the kernel's list, among {processes * 100:,}"
            yield fraction(work, _pairs(output, "listed"), "ms")


def crowd(rounds: int) -> Iterator[Row]:
    """5,000 clients, each a program of its own, in 500 pods of 50 namespaces."""
    kinds = ("process", "container", "pod", "namespace", "user")
    settings = [word for kind in kinds for word in ("ClientsBy", kind)]
    settings += ["ReadableNames", "true", "Accounting", "true", "MaxClients", "512"]
    with Machine("b580") as machine:
        pods = [machine.owners.pod(f"team{n % 50}", f"pod{n}") for n in range(500)]
        for n in range(5000):
            process = machine.processes.spawn(f"job{n}", cgroup=pods[n % 500], files=0)
            process.open(machine.gpu).shares["compute"] = 1e-4
        machine.gpu.load(compute=0.5)
        with Stepped(machine, [READER, str(INTERVAL_S), *settings]) as reader:
            reader.step(3)
            pairs = [(reader.step() / 1000, 1000.0 * INTERVAL_S) for _ in range(rounds)]
            assert (
                not reader.last_line()["failing"]
                and reader.last_line()["values"] > 10000
            )
    yield fraction("An interval with 5,000 clients", pairs, "ms")


def _accounting_ms(machine: Machine, rounds: int) -> list[tuple[float, float]]:
    """Of collectd, for an interval in the second minute of work and later."""
    config = 'ClientsBy "job" "user"\nAccounting true\n'
    with Collectd(machine, config, INTERVAL_S) as collectd:
        collectd.step(9)
        pairs = []
        for _ in range(rounds):
            before_us = cpu_us(collectd.pid)
            collectd.step(3)
            used_ms = (cpu_us(collectd.pid) - before_us) / 3000
            pairs.append((used_ms, 1000.0 * INTERVAL_S))
    return pairs


def _fill(machine: Machine, sleeper: int, awake: int) -> None:
    """Ten busy jobs among 1,000 processes, of which the first `awake` run."""
    for n in range(1000):
        process = machine.processes.spawn("job", cgroup=f"/slurm/job_{n}")
        if n < 10:
            process.open(machine.gpu).load(compute=0.1)
        if n == awake:
            machine.page.first_sleeper = process.pid
            machine.page.real_sleeper = sleeper


def _churn(machine: Machine, numbers: Iterator[int]) -> None:
    """A job of 5 s, and then the next."""
    process = machine.processes.spawn("job", cgroup=f"/slurm/job_{next(numbers)}")
    process.open(machine.gpu).load(copy=0.5)
    machine.clock.after(5, process.exit)
    machine.clock.after(5, lambda: _churn(machine, numbers))


def accounting(rounds: int) -> Iterator[Row]:
    ways = ["the kernel's list", "a search", "a search, and all run"]
    ways += [f"{way}, and a new job every 5 s" for way in ways[:2]]
    gpus = [("a770", "7.2"), ("b580", "7.2"), ("b580", "6.12")]
    with Program(["sleep", "infinity"], os.environ) as sleeper:
        for (model, version), way in itertools.product(gpus, ways):
            with Machine(gpus=[model], kernel={"version": version}) as machine:
                if "list" in way:
                    machine.processes.mount_debugfs()
                _fill(machine, sleeper.process.pid, 1000 if "all run" in way else 50)
                if "new job" in way:
                    _churn(machine, itertools.count(1000))
                work = f"Accounting, {model.upper()} on Linux {version}, with {way}"
                yield fraction(work, _accounting_ms(machine, rounds), "ms")
