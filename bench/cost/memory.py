"""Resident memory, shared libraries included."""

from __future__ import annotations

from collections.abc import Iterator

from harness import Collectd
from harness.meter import status
from sim import Machine

from .figures import Row, excess
from .programs import HAS_DRIVER, LOOP, on_intel_driver
from .reports import GROUP, PERIOD_NS, await_stream, streaming


def _collectd_kib(config: str = "", load_plugin: bool = True) -> int:
    with Machine("b580") as machine:
        pod = machine.owners.pod("media", "transcoder")
        client = machine.processes.spawn("ffmpeg", cgroup=pod).open(machine.gpu)
        client.load(render=0.5)
        with Collectd(machine, config, load_plugin=load_plugin) as collectd:
            if GROUP in config:
                machine.level_zero.wait_for_streams()
            if "Accounting" in config:
                ledger = collectd.folder / "intel_gpu/usage.db"
                machine.wait_for(lambda: ledger.exists() and ledger.stat().st_size)
            collectd.step(5)
            return status(collectd.pid, "VmRSS")


def _sampler_and_loop_kib() -> tuple[int, int]:
    with on_intel_driver(streaming(0.2, PERIOD_NS)) as reader:
        await_stream(reader)
        sampler_kib = status(reader.pids[-1], "VmRSS")
    with on_intel_driver([LOOP, GROUP, str(PERIOD_NS), "200"]) as loop:
        loop.line()
        return sampler_kib, loop.kib("VmRSS")


def memory(rounds: int) -> Iterator[Row]:
    everything = f"""MetricGroup "{GROUP}"
ClientsBy "process" "pod"
ReadableNames true
Accounting true"""
    for work, config in {
        "Memory of collectd": "",
        "The same with counters, clients, names and accounting": everything,
    }.items():
        pairs = [
            (_collectd_kib(config), _collectd_kib(load_plugin=False))
            for _ in range(rounds)
        ]
        yield excess(work, pairs)
    clients = 'ClientsBy "process" "pod"\n'
    pairs = [
        (_collectd_kib(clients + "Accounting true"), _collectd_kib(clients))
        for _ in range(rounds)
    ]
    yield excess("Memory of collectd with and without accounting", pairs)
    work = "Memory of a sampler"
    if HAS_DRIVER:
        yield excess(work, [_sampler_and_loop_kib() for _ in range(rounds)])
    else:
        yield Row(work)
