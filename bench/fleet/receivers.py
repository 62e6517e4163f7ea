"""The servers under load, and what each says that it has taken."""

from __future__ import annotations

import contextlib
import os
import re
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from stores import Central, InfluxDb, free_port, loopback
from stores.central import auth_file

from .agent import udp_sink


@dataclass(frozen=True)
class Receiver:
    """`stored` counts the values that have passed all of the server's queues."""

    server: Central | InfluxDb
    stored: Callable[[], int]

    @property
    def address(self) -> tuple[str, int]:
        return self.server.host, self.server.port

    @property
    def dropped_datagrams(self) -> int:
        """Those that the kernel found no room for in the server's socket."""
        host = int.from_bytes(socket.inet_aton(self.server.host), sys.byteorder)
        local = f"{host:08X}:{self.server.port:04X}"
        rows = map(str.split, Path("/proc/net/udp").read_text().splitlines())
        return next(int(row[-1]) for row in rows if row[1] == local)

    @property
    def cpu_s(self) -> float:
        fields = self._proc("stat").rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    @property
    def peak_bytes(self) -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", self._proc("status"))[0])

    def _proc(self, name: str) -> str:
        assert self.server.process and self.server.process.poll() is None, "it died"
        return Path(f"/proc/{self.server.process.pid}/{name}").read_text()


Launch = Callable[[Path], contextlib.AbstractContextManager[Receiver]]


@contextlib.contextmanager
def _collectd(folder: Path, network: str, writer: str, name: str) -> Iterator[Receiver]:
    # The count of accepted values goes through the write queue behind them, so
    # what reaches the csv file leaves out any backlog.
    text = f"""
<LoadPlugin network>
  Interval 0.1
</LoadPlugin>
<Plugin network>
  ReportStats true
  {network}
</Plugin>
{writer}
LoadPlugin csv
<Plugin csv>
  DataDir "{folder}/csv"
</Plugin>
LoadPlugin match_regex
<Chain "PostCache">
  <Rule>
    <Match "regex">
      Host "^central$"
    </Match>
    <Target "write">
      Plugin "csv"
    </Target>
    Target "stop"
  </Rule>
  <Target "write">
    Plugin "{name}"
  </Target>
</Chain>
"""

    def stored() -> int:
        files = folder.glob("csv/central/network/total_values-dispatch-accepted-*")
        text = "".join(file.read_text() for file in files)
        return max(map(int, re.findall(r",(\d+)\n", text)), default=0)

    with Central(folder, text) as central:
        yield Receiver(central, stored)


@contextlib.contextmanager
def forwarding_collectd(folder: Path) -> Iterator[Receiver]:
    """Forwards to a socket that nobody reads, to be measured apart from a store."""
    with udp_sink() as sink:
        network = 'Server "{}" "{}"'.format(*sink.getsockname())
        with _collectd(folder, network, "", "network") as receiver:
            yield receiver


def prometheus_collectd(folder: Path) -> contextlib.AbstractContextManager[Receiver]:
    writer = f"""
LoadPlugin write_prometheus
<Plugin write_prometheus>
  Host "{loopback()}"
  Port "{free_port()}"
</Plugin>
"""
    return _collectd(folder, "", writer, "write_prometheus")


class TunedInfluxDb(InfluxDb):
    """With the settings of docs/fleet.md. `settings` is its environment."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.settings = {"INFLUXDB_DATA_MAX_SERIES_PER_DATABASE": "0"}
        self.input += f"""
security-level = "encrypt"
auth-file = "{auth_file(folder)}"
read-buffer = 4194304
"""

    def serve(
        self, command: Sequence[str | Path], ready: Callable[[], object], **env: str
    ) -> None:
        super().serve(command, ready, **self.settings, **env)

    def stored(self) -> int:
        shards = self.query("SHOW STATS FOR 'shard'")
        return sum(s["values"][0][s["columns"].index("writePointsOk")] for s in shards)


@contextlib.contextmanager
def influxdb(folder: Path) -> Iterator[Receiver]:
    with TunedInfluxDb(folder) as server:
        yield Receiver(server, server.stored)
