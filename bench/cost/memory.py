"""Resident memory, shared libraries included."""

from __future__ import annotations

from collections.abc import Iterator

from harness import Collectd
from harness.meter import status
from sim import Machine

from .figures import Row, excess
from .intervals import busy
from .programs import DRIVERS, LOOP, Start
from .reports import GROUP, PERIOD_NS, await_stream, streaming

MOST_KIB = 1024


def _collectd_kib(config: str = "", load_plugin: bool = True) -> int:
    with Machine("b580") as machine:
        busy(machine).processes.spawn("ffmpeg").open(machine.gpu).load(render=0.5)
        with Collectd(machine, config, load_plugin=load_plugin) as collectd:
            if GROUP in config:
                machine.level_zero.wait_for_streams()
            collectd.step(5)
            return status(collectd.pid, "VmRSS")


def _sampler_and_loop_kib(start: Start) -> tuple[int, int]:
    with start(streaming(0.2, PERIOD_NS)) as reader:
        await_stream(reader)
        sampler_kib = status(reader.pids[-1], "VmRSS")
    with start([LOOP, GROUP, str(PERIOD_NS), "200"]) as loop:
        loop.line()
        return sampler_kib, loop.kib("VmRSS")


def memory(rounds: int) -> Iterator[Row]:
    everything = f'MetricGroup "{GROUP}"\nClientsBy "process"'
    for work, config in (("defaults", ""), ("counters and clients", everything)):
        pairs = [
            (_collectd_kib(config), _collectd_kib(load_plugin=False))
            for _ in range(rounds)
        ]
        yield excess(f"Memory of collectd, {work}", pairs, MOST_KIB)
    for name, start in DRIVERS.items():
        work = f"Memory of the sampler, {name}"
        if start:
            pairs = [_sampler_and_loop_kib(start) for _ in range(rounds)]
            yield excess(work, pairs, MOST_KIB)
        else:
            yield Row(work)
