"""A process of its own that makes Level Zero calls for a test, through the loader."""

from __future__ import annotations

import ctypes
import io
import pickle
import struct
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sim import Machine

Row = dict[str, float]
STYPE_DEVICE_PROPERTIES, STYPE_CONTEXT, STYPE_PCI = 0x3, 0xD, 0x10008
STYPE_GROUP, STYPE_METRIC, STYPE_STREAMER = 1, 2, 3
EVENT_BASED, TIME_BASED = 1, 2
VALUE_FORMATS = ("I", "Q", "f", "d", "B")


def structure(stype: int, layout: str = "", *fields: int, size: int = 0) -> bytearray:
    return bytearray(struct.pack(f"IP{layout}", stype, 0, *fields).ljust(size, b"\0"))


def cell(layout: str, *values: int) -> bytearray:
    return bytearray(struct.pack(layout, *values))


def number(buffer: bytearray, layout: str = "I", offset: int = 0) -> Any:
    return struct.unpack_from(layout, buffer, offset)[0]


def text(buffer: bytearray, offset: int) -> str:
    return buffer[offset:].partition(b"\0")[0].decode()


class Failed(Exception):
    def __init__(self, call: str, result: int, errno: int) -> None:
        super().__init__(f"{call}: {result:#x}")
        self.result, self.errno = result, errno


def refusal(action: Callable[[], object]) -> tuple[int, int]:
    """The result and the errno of the call at which `action` fails."""
    try:
        action()
    except Failed as failed:
        return failed.result, failed.errno
    raise AssertionError("no call failed")


@dataclass
class Group:
    handle: int
    name: str
    sampling: int
    domain: int
    size: int


class Client:
    """Arguments are integers, or bytearrays that are passed by address."""

    def __init__(self, machine: Machine, **environment: str) -> None:
        self.errno = 0
        self._pending: tuple[int | bytearray, ...] = ()
        self.process = machine.start(
            [sys.executable, "-SE", __file__],
            env={"ZET_ENABLE_METRICS": "1", **environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert isinstance(self.process.stdin, io.TextIOWrapper)
        assert isinstance(self.process.stdout, io.TextIOWrapper)
        self._to, self._from = self.process.stdin.buffer, self.process.stdout.buffer
        self._machine = machine

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self._machine.server.reap()

    def begin(self, name: str, *arguments: int | bytearray) -> None:
        self._pending = arguments
        pickle.dump((name, arguments), self._to)
        self._to.flush()

    def finish(self) -> int:
        result, self.errno, after = pickle.load(self._from)
        for mine, theirs in zip(self._pending, after):
            if isinstance(mine, bytearray):
                mine[:] = theirs
        return int(result)

    def call(self, name: str, *arguments: int | bytearray) -> int:
        self.begin(name, *arguments)
        return self.finish()

    def must(self, name: str, *arguments: int | bytearray) -> None:
        if result := self.call(name, *arguments):
            raise Failed(name, result, self.errno)

    def create(self, name: str, *arguments: int | bytearray) -> int:
        handle = cell("P", 0)
        self.must(name, *arguments, handle)
        return int(number(handle, "P"))

    def handles(self, name: str, *arguments: int) -> list[int]:
        count = cell("I", 0)
        self.must(name, *arguments, count, 0)
        array = cell(f"{number(count)}P", *[0] * number(count))
        if array:
            self.must(name, *arguments, count, array)
        return list(struct.unpack(f"{number(count)}P", array))

    def devices(self) -> list[tuple[int, int]]:
        """Initialises, and lists each device with its driver."""
        self.must("zeInit", 1)
        drivers = self.handles("zeDriverGet")
        return [(d, each) for d in drivers for each in self.handles("zeDeviceGet", d)]

    def describe(self, device: int) -> tuple[str, int, int, int]:
        """The address, type, flags and tile."""
        pci = structure(STYPE_PCI, size=64)
        self.must("zeDevicePciGetPropertiesExt", device, pci)
        found = structure(STYPE_DEVICE_PROPERTIES, size=512)
        self.must("zeDeviceGetProperties", device, found)
        kind, _, _, flags, tile = struct.unpack_from("5I", found, 16)
        address = "%04x:%02x:%02x.%x" % struct.unpack_from("4I", pci, 16)
        return address, kind, flags, tile

    def groups(self, device: int) -> list[Group]:
        groups = []
        for handle in self.handles("zetMetricGroupGet", device):
            found = structure(STYPE_GROUP, size=544)
            self.must("zetMetricGroupGetProperties", handle, found)
            fields = struct.unpack_from("3I", found, 528)
            groups.append(Group(handle, text(found, 16), *fields))
        return groups

    def metrics(self, group: Group) -> dict[str, str]:
        """Units by name."""
        units = {}
        for handle in self.handles("zetMetricGet", group.handle):
            found = structure(STYPE_METRIC, size=1056)
            self.must("zetMetricGetProperties", handle, found)
            units[text(found, 16)] = text(found, 796)
        return units


class Reader:
    """One group of one device, and a streamer on it."""

    def __init__(
        self,
        client: Client,
        place: tuple[int, int] | None = None,
        group: str = "ComputeBasic",
        sampling: int = TIME_BASED,
    ) -> None:
        self.client = client
        driver, self.device = place or client.devices()[0]
        description = structure(STYPE_CONTEXT, "I", 0)
        self.context = client.create("zeContextCreate", driver, description)
        self.groups = client.groups(self.device)
        self.streamer = 0
        self.choose(group, sampling)

    def choose(self, name: str, sampling: int = TIME_BASED) -> None:
        self.group = {(g.name, g.sampling): g for g in self.groups}[name, sampling]
        self.units = self.client.metrics(self.group)

    def activate(self) -> None:
        chosen = cell("P", self.group.handle)
        self.client.must(
            "zetContextActivateMetricGroups", self.context, self.device, 1, chosen
        )

    def open(
        self, period_ns: int = 100_000_000, notify: int = 1024, activate: bool = True
    ) -> tuple[int, int]:
        """Returns what was written back for both."""
        if activate:
            self.activate()
        wish = structure(STYPE_STREAMER, "2I", notify, period_ns)
        place = (self.context, self.device, self.group.handle)
        self.streamer = self.client.create("zetMetricStreamerOpen", *place, wish, 0)
        return number(wish, "I", 20), number(wish, "I", 16)

    def close(self) -> None:
        self.client.must("zetMetricStreamerClose", self.streamer)

    def capacity(self, reports: int = 2**32 - 1) -> int:
        size = cell("N", 0)
        self.client.must("zetMetricStreamerReadData", self.streamer, reports, size, 0)
        return int(number(size, "N"))

    def read(self, room: int = 1 << 20) -> tuple[int, bytearray]:
        size, raw = cell("N", room), bytearray(room)
        result = self.client.call(
            "zetMetricStreamerReadData", self.streamer, 1, size, raw
        )
        return result, raw[: number(size, "N")]

    def count(self, raw: bytearray, room: int = 0) -> tuple[int, bytearray]:
        """One call of Calculate: the count that it leaves, and the values."""
        count, values = cell("I", room), bytearray(16 * room + 1)
        name, padded = "zetMetricGroupCalculateMetricValues", raw + bytes(4)
        self.client.must(name, self.group.handle, 0, len(raw), padded, count, values)
        return number(count), values

    def decode(self, values: bytearray, count: int) -> list[Row]:
        flat = [
            number(values, VALUE_FORMATS[number(values, "I", at)], at + 8)
            for at in range(0, 16 * count, 16)
        ]
        width = len(self.units)
        return [dict(zip(self.units, flat[i:])) for i in range(0, count, width)]

    def calculate(self, raw: bytearray) -> list[Row]:
        if not raw:
            return []
        count, values = self.count(raw, self.count(raw)[0])
        return self.decode(values, count)

    def rows(self) -> list[Row]:
        result, raw = self.read()
        assert result == 0
        return self.calculate(raw)


def invoke(loader: ctypes.CDLL, name: str, arguments: Sequence[int | bytearray]) -> int:
    passed = [
        (
            ctypes.c_uint64(each)
            if isinstance(each, int)
            else (ctypes.c_char * len(each)).from_buffer(each)
        )
        for each in arguments
    ]
    return int(getattr(loader, name)(*passed))


def serve() -> None:
    loader = ctypes.CDLL("libze_loader.so.1", use_errno=True)
    while True:
        try:
            name, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        ctypes.set_errno(0)
        result = invoke(loader, name, arguments)
        pickle.dump((result, ctypes.get_errno(), arguments), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
