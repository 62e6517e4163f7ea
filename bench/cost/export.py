"""`export` beside collectd with the plugin and write_prometheus, on plain files."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from harness import plugin_config
from harness.daemon import COLLECTD
from sim import paths
from stores.base import free_port, get_text, loopback

from . import plain
from .figures import Row, ratio
from .programs import INTERVAL_S, YOUNG_S, Command


def _commands(folder: Path, port: int) -> dict[str, Command]:
    config = folder / "collectd.conf"
    config.write_text(
        f"""Hostname "bench"\nBaseDir "{folder}"\n{plugin_config(None, INTERVAL_S)}
        LoadPlugin write_prometheus
        <Plugin write_prometheus>\nHost "{loopback()}"\nPort "{port}"\n</Plugin>\n"""
    )
    export: Command = [paths.COMMAND, "export", "-c", config, "--format"]
    commands = {f: [*export, f, "-o", folder / f] for f in ("prometheus", "influx")}
    return {**commands, "collectd": [str(COLLECTD), "-f", "-C", config]}


def _measure(folder: Path, gpus: int, rounds: int) -> Iterator[Row]:
    count, port = plain.copy_machine(folder, gpus), free_port()
    with ExitStack() as stack:
        programs = {
            name: stack.enter_context(plain.start(folder, name, "IGPU_AWAKE=1", words))
            for name, words in _commands(folder, port).items()
        }
        plain.wait(folder, YOUNG_S)
        used = []
        for _ in range(rounds):
            before = {name: program.cpu_us() for name, program in programs.items()}
            plain.wait(folder, INTERVAL_S)
            pages = [get_text(f"http://{loopback()}:{port}/metrics")]
            used.append({n: p.cpu_us() - before[n] for n, p in programs.items()})
        pages += [(folder / form).read_text() for form in ("prometheus", "influx")]
        for page in pages:
            assert len(re.findall("(?m)^(collectd_)?intel_gpu", page)) >= count
        kib = {name: program.kib("VmRSS") for name, program in programs.items()}
    size = f"{count:,} series of {gpus} GPU{'s' * (gpus > 1)}"
    for form in ("prometheus", "influx"):
        pairs = [(each[form], each["collectd"]) for each in used]
        yield ratio(f"`export --format {form}`, {size}", pairs, "µs")
    yield ratio("Its memory", [(kib["prometheus"], kib["collectd"])], "KiB")


def export(rounds: int) -> Iterator[Row]:
    """All sides run at once, in real time. collectd is scraped once in an interval."""
    for gpus in (1, 32):
        with tempfile.TemporaryDirectory() as folder:
            yield from _measure(Path(folder), gpus, rounds)
