"""Replays a real agent as a fleet on loopback. Prints the tables of docs/fleet.md."""

from __future__ import annotations

import argparse
import os
import re
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from . import disk, receivers
from .agent import CONFIGURATIONS, INTERVAL_S, Capture, as_sent_by, capture
from .replay import Outcome, replay

GPUS = 8
SIZED_HOSTS = 10_000
# Prometheus compresses 120 samples at a time.
DISK_INTERVALS = 120
IP_AND_UDP_BYTES = 28
# By the word for --only: its name in the table, the server, and its agents.
RECEIVERS: dict[str, tuple[str, receivers.Launch, Iterable[str]]] = {
    "collectd": ("collectd, forwarding", receivers.forwarding_collectd, CONFIGURATIONS),
    "influxdb": ("InfluxDB", receivers.influxdb, CONFIGURATIONS),
    "prometheus": (
        "collectd, `write_prometheus`",
        receivers.prometheus_collectd,
        ["lean"],
    ),
}


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def in_units(number: float, unit: str) -> str:
    for prefix in ("", "k", "M", "G", "T"):
        if number < 999.5 or prefix == "T":
            break
        number /= 1000
    return f"{number:.3g} {prefix}{unit}"


def limit(outcome: Outcome) -> str:
    """Loss beyond the socket's is a backlog: both servers queue without a bound."""
    if outcome.sender_lag_s > INTERVAL_S / 10:
        return "sender"
    if not outcome.lost_share:
        return "none"
    backlog = outcome.lost_share - outcome.dropped_share > 0.01
    return "CPU" if backlog or outcome.cores > 0.9 else "socket buffer"


def print_machine() -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    default, most = (
        int(Path(f"/proc/sys/net/core/rmem_{name}").read_text())
        for name in ("default", "max")
    )
    print(
        f"Measured on {len(os.sched_getaffinity(0))} cores"
        f" ({model[1] if model else os.uname().machine}) with {in_units(memory, 'B')},"
        f" `rmem_default` {default} and `rmem_max` {most}."
    )


def print_outcome(receiver: str, agents: str, outcome: Outcome) -> None:
    print_row(
        receiver,
        agents,
        f"{outcome.offered_per_s:,.0f}",
        f"{outcome.held_per_s:,.0f}",
        f"{100 * outcome.lost_share:.2f} %",
        f"{100 * outcome.dropped_share:.2f} %",
        f"{outcome.cores:.2f}",
        in_units(outcome.peak_bytes, "B"),
        f"{outcome.sender_lag_s:.2f} s",
        limit(outcome),
    )


def print_replays(
    captures: dict[str, Capture], hosts: int, only: str | None, folder: Path
) -> None:
    print_head(
        *("Receiver", "Agents", "Offered values/s", "Held values/s", "Lost"),
        *("Lost at the socket", "Cores", "Peak memory", "Sender's lag", "Limit"),
    )
    for word, (name, server, configurations) in RECEIVERS.items():
        for configuration in configurations if only in (None, word) else ():
            with server(Path(tempfile.mkdtemp(dir=folder))) as receiver:
                outcome = replay(captures[configuration], hosts, receiver)
            print_outcome(name, f"{hosts:,} {configuration}", outcome)


def print_sizing(captures: dict[str, Capture], folder: Path) -> None:
    series = [one.series * SIZED_HOSTS for one in captures.values()]

    def row(what: str, basis: str, unit: str, per_series: float) -> None:
        print_row(what, basis, *(in_units(n * per_series, unit) for n in series))

    history = capture("counters", 1, DISK_INTERVALS)
    traffic = captures["counters"]
    wire = sum(len(as_sent_by(0, d)) + IP_AND_UDP_BYTES for d in traffic.datagrams)
    wire_per_value = wire / traffic.values
    per_gpu = " and ".join(f"{one.series / GPUS:.0f}" for one in captures.values())
    print_head("", "Measured", *(f"{SIZED_HOSTS:,} {name}" for name in captures))
    print_row("Series", f"{per_gpu} per GPU", *(f"{n:,}" for n in series))
    print_row("Values/s", "", *(f"{n // INTERVAL_S:,}" for n in series))
    basis = f"{wire_per_value:.1f} B per value"
    row("IP traffic", basis, "bit/s", 8 * wire_per_value / INTERVAL_S)
    for store, size in (
        ("RRD", disk.rrd_bytes_per_series(folder)),
        ("Whisper", disk.whisper_bytes_per_series(folder)),
    ):
        row(f"{store}, a year", f"{in_units(size, 'B')} per series", "B", size)
    for store, each in (
        ("InfluxDB", disk.influxdb_bytes_per_value(folder, history)),
        ("Prometheus", disk.prometheus_bytes_per_value(folder, history)),
    ):
        per_day = each * 86400 / INTERVAL_S
        row(f"{store}, a day", f"{each:.1f} B per value", "B", per_day)


def between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return int(text)

    return number


def main() -> None:
    parser = argparse.ArgumentParser("make bench-fleet ARGS=", description=__doc__)
    parser.add_argument("--hosts", type=between(1, 10_000), default=1000)
    parser.add_argument(
        "--intervals", type=between(1, 30), default=3, help=f"of {INTERVAL_S} s each"
    )
    parser.add_argument("--only", choices=(*RECEIVERS, "sizing"))
    options = parser.parse_args()
    captures = {name: capture(name, GPUS, options.intervals) for name in CONFIGURATIONS}
    with tempfile.TemporaryDirectory(prefix="igpu-fleet-") as folder:
        if options.only != "sizing":
            print_machine()
            print_replays(captures, options.hosts, options.only, Path(folder))
        if options.only in (None, "sizing"):
            print_sizing(captures, Path(folder))


main()
