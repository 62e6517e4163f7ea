"""A real agent on a simulated machine, and what it sends."""

from __future__ import annotations

import contextlib
import random
import socket
from collections.abc import Iterator
from dataclasses import dataclass

from harness import Collectd, Reading
from sim import Gpu, Machine
from sim.fdinfo import Client
from stores import loopback

from .protocol import count_values, encrypt

INTERVAL_S = 10
# Replay puts a name of the same length in its place.
HOST = "node-#####"
LEAN = 'ClientsBy "container"\n'
CONFIGURATIONS = {
    "lean": LEAN,
    "counters": LEAN + 'MetricGroup "ComputeBasic"\nStatistics "mean" "peak"\n',
}


@dataclass(frozen=True)
class Capture:
    """The datagrams of each interval, and what collectd dispatched in it."""

    bursts: list[list[bytes]]
    readings: list[Reading]

    @property
    def series(self) -> int:
        return len(self.readings[-1])

    @property
    def datagrams(self) -> list[bytes]:
        return [datagram for burst in self.bursts for datagram in burst]

    @property
    def values(self) -> int:
        return sum(map(count_values, self.datagrams))


def as_sent_by(host: int, datagram: bytes) -> bytes:
    name = HOST.replace("#####", f"{host:05}")
    return encrypt(datagram.replace(HOST.encode(), name.encode()))


@contextlib.contextmanager
def udp_sink() -> Iterator[socket.socket]:
    with socket.socket(type=socket.SOCK_DGRAM) as sink:
        sink.bind((loopback(), 0))
        sink.setblocking(False)
        yield sink


def _waiting(sink: socket.socket) -> list[bytes]:
    datagrams = []
    with contextlib.suppress(BlockingIOError):
        while True:
            datagrams.append(sink.recv(65536))
    return datagrams


def _tenant(gpu: Gpu, chance: random.Random) -> Client:
    cgroup = f"/system.slice/docker-{chance.randbytes(32).hex()}.scope"
    return gpu.machine.processes.spawn("python3", cgroup=cgroup).open(gpu, vram=2**33)


def _vary(tenant: Client, chance: random.Random) -> None:
    """A load that never repeats, because stores compress one that does."""
    gpu, load = tenant.gpu, chance.uniform(0.2, 1)
    tenant.load(compute=load, copy=chance.uniform(0, 0.2), video=chance.uniform(0, 0.5))
    gpu.machine.level_zero[gpu].set(load=load)
    for energy in gpu.machine.hwmon[gpu].energy.values():
        energy.watts = 150 * load + chance.uniform(0, 30)


def capture(configuration: str, gpus: int, intervals: int) -> Capture:
    """Runs in simulated time, so an interval costs only its CPU time."""
    chance = random.Random(0)
    result = Capture([], [])
    with Machine(gpus=["b580"] * gpus) as machine, udp_sink() as sink:
        host, port = sink.getsockname()
        network = f"""
Hostname "{HOST}"
LoadPlugin network
<Plugin network>
  Server "{host}" "{port}"
</Plugin>
"""
        tenants = [_tenant(gpu, chance) for gpu in machine.gpus]
        config = CONFIGURATIONS[configuration]
        with Collectd(machine, config, INTERVAL_S, extra=network) as agent:
            if "MetricGroup" in config:
                machine.level_zero.wait_for_streams()
            # The first reads have no rates, and their last datagram leaves late.
            for interval in range(-3, intervals):
                for tenant in tenants:
                    _vary(tenant, chance)
                machine.level_zero.advance(INTERVAL_S, step=INTERVAL_S / 2)
                reading, burst = agent.step(), _waiting(sink)
                if interval >= 0:
                    result.readings.append(reading)
                    result.bursts.append(burst)
    down = [name for name, up in reading.items() if "/gauge-up-" in name and not up]
    assert not down, f"sources are down: {down}\n{agent.output}"
    return result
