"""What a series or a value takes on disk in each store."""

from __future__ import annotations

import subprocess
from collections.abc import Iterable
from pathlib import Path

from harness import Collectd
from sim import Machine
from stores import wait_until

from .agent import INTERVAL_S, Capture, as_sent_by
from .protocol import count_values
from .receivers import Receiver, TunedInfluxDb
from .replay import connect

WHISPER_RETENTIONS = ("10s:1d", "5m:30d", "1h:1y")


def _size(files: Iterable[Path]) -> int:
    return sum(file.stat().st_size for file in files)


def rrd_bytes_per_series(folder: Path) -> int:
    """With the rrdtool plugin's default archives."""
    writer = f'LoadPlugin rrdtool\n<Plugin rrdtool>\nDataDir "{folder}"\n</Plugin>'
    with Machine("b580") as machine, Collectd(machine, "", INTERVAL_S, extra=writer):
        pass
    return max(file.stat().st_size for file in folder.glob("*/intel_gpu*/*.rrd"))


def whisper_bytes_per_series(folder: Path) -> int:
    file = folder / "series.wsp"
    command = ["whisper-create", str(file), *WHISPER_RETENTIONS]
    subprocess.run(command, check=True, capture_output=True)
    return _size([file])


def _feed(server: TunedInfluxDb, datagrams: list[bytes]) -> None:
    sent = 0
    with connect(Receiver(server, server.stored)) as sender:
        for first in range(0, len(datagrams), 100):  # what any socket has room for
            for datagram in datagrams[first : first + 100]:
                sender.send(as_sent_by(0, datagram))
                sent += count_values(datagram)
            wait_until(lambda: server.stored() == sent, 30)


def influxdb_bytes_per_value(folder: Path, capture: Capture) -> float:
    """Of one TSM file, which a pause after a write makes from the write-ahead log."""
    with TunedInfluxDb(folder) as server:
        _feed(server, capture.datagrams[:-1])
    server.settings["INFLUXDB_DATA_CACHE_SNAPSHOT_WRITE_COLD_DURATION"] = "1s"
    with server:
        _feed(server, capture.datagrams[-1:])
        wait_until(lambda: not _size(server.folder.rglob("*.wal")), 30)
    [file] = server.folder.rglob("*.tsm")
    return _size([file]) / capture.values


def prometheus_bytes_per_value(folder: Path, capture: Capture) -> float:
    """Of a block, index included, that promtool makes from the readings."""
    lines = [
        f'collectd{{series="{name}"}} {reading[name]:.15g} {step * INTERVAL_S}\n'
        for name in capture.readings[-1]
        for step, reading in enumerate(capture.readings)
        if name in reading
    ]
    text, blocks = folder / "openmetrics", folder / "blocks"
    text.write_text("".join(lines) + "# EOF\n")
    command = "promtool tsdb create-blocks-from openmetrics".split()
    subprocess.run([*command, text, blocks], check=True, capture_output=True)
    return _size([*blocks.glob("*/chunks/*"), *blocks.glob("*/index")]) / len(lines)
