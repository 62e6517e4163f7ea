"""A Python process on a simulated machine that makes the libc calls it is told to.

`Probe(machine).text(path)` runs this module's `text` there and returns its result
or raises its exception; `Probe.call` does the same for any importable function.
"""

from __future__ import annotations

import ctypes
import os
import pickle
import platform
import select
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sim import Machine

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}[platform.machine()]
TIME_AND_GROUP = 0x9
libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def text(path: str) -> str:
    fd = os.open(path, os.O_RDONLY)
    try:
        return os.read(fd, 4096).decode()
    finally:
        os.close(fd)


def stdio_line(path: str) -> bytes:
    libc.fopen.restype = ctypes.c_void_p
    stream, line = ctypes.c_void_p(libc.fopen(path.encode(), b"re")), bytes(64)
    buffer = ctypes.create_string_buffer(line)
    libc.fgets(buffer, len(line), stream)
    libc.fclose(stream)
    return buffer.value


def listed_inodes(folder: str) -> dict[str, int]:
    return {entry.name: entry.inode() for entry in os.scandir(folder)}


def perf_open(
    pmu: str, config: int, group: int = -1, cpu: int | None = None, period: int = 0
) -> int:
    folder = f"/sys/bus/event_source/devices/{pmu}"
    number = int(text(f"{folder}/type"))
    cpu = int(text(f"{folder}/cpumask")) if cpu is None else cpu
    attr = struct.pack("=IIQQQQ88x", number, 128, config, period, 0, TIME_AND_GROUP)
    return checked(libc.syscall(PERF_EVENT_OPEN, attr, -1, cpu, group, 8))


def perf_group(pmu: str, *configs: int) -> list[int]:
    leader = perf_open(pmu, configs[0])
    return [leader, *(perf_open(pmu, config, leader) for config in configs[1:])]


def perf_read(fd: int, size: int = 1024) -> list[int]:
    """The number of events, the time enabled, then the counts as signed numbers."""
    return memoryview(os.read(fd, size)).cast("q").tolist()


def ioctl(fd: int, request: int, argument: bytes) -> bytes:
    buffer = ctypes.create_string_buffer(argument, len(argument))
    checked(libc.ioctl(fd, ctypes.c_ulong(request), buffer))
    return buffer.raw


def i915_query(fd: int, query: int, data: bytes) -> tuple[int, bytes]:
    buffer = ctypes.create_string_buffer(data, len(data))
    fields = struct.pack("=QiIQ", query, len(data), 0, ctypes.addressof(buffer))
    item = ctypes.create_string_buffer(fields)
    ioctl(fd, 0xC0106479, struct.pack("=IIQ", 1, 0, ctypes.addressof(item)))
    return struct.unpack_from("=i", item, 8)[0], buffer.raw


def xe_query(fd: int, query: int, size: int) -> tuple[int, bytes]:
    buffer = ctypes.create_string_buffer(size)
    fields = struct.pack("=QIIQ16x", 0, query, size, ctypes.addressof(buffer))
    return struct.unpack_from("=I", ioctl(fd, 0xC0286440, fields), 12)[0], buffer.raw


def poll(fd: int, timeout_ms: int = 0) -> int:
    watch = select.poll()
    watch.register(fd, select.POLLIN)
    return dict(watch.poll(timeout_ms)).get(fd, 0)


def capabilities(keep: int | None = None) -> int:
    """The effective set, after reducing it to `keep`."""
    header, data = struct.pack("=Ii", 0x20080522, 0), (ctypes.c_uint32 * 6)()
    if keep is not None:
        data[0] = data[1] = keep & 0xFFFFFFFF
        data[3] = data[4] = keep >> 32
        checked(libc.capset(header, data))
    checked(libc.capget(header, data))
    return int(data[0] | data[3] << 32)


def uevent_socket() -> int:
    kind = socket.SOCK_DGRAM | socket.SOCK_NONBLOCK
    fd = checked(libc.socket(socket.AF_NETLINK, kind, 15))
    checked(libc.bind(fd, struct.pack("=HxxII", socket.AF_NETLINK, 0, 1), 12))
    return fd


def uevents(fd: int) -> list[tuple[int, list[str]]]:
    """The sender and the lines of each event that is waiting."""
    events = []
    while poll(fd):
        data, name = ctypes.create_string_buffer(4096), (ctypes.c_uint32 * 3)(9, 9, 9)
        name_size = ctypes.byref(ctypes.c_uint32(12))
        size = checked(libc.recvfrom(fd, data, 4096, 0, name, name_size))
        events.append((name[1], data.raw[: size - 1].decode().split("\0")))
    return events


def clocks() -> list[float]:
    names = (time.CLOCK_MONOTONIC, time.CLOCK_BOOTTIME, time.CLOCK_REALTIME)
    return [time.clock_gettime(name) for name in names]


def timed_wait(clock: int, seconds: int) -> int:
    """Waits on a condition that nobody signals."""
    condition, mutex, attributes = (ctypes.create_string_buffer(64) for _ in range(3))
    libc.pthread_condattr_setclock(attributes, clock)
    libc.pthread_cond_init(condition, attributes)
    libc.pthread_mutex_lock(mutex)
    deadline = struct.pack("@ll", int(time.clock_gettime(clock)) + seconds, 0)
    return int(libc.pthread_cond_timedwait(condition, mutex, deadline))


def text_in_child(path: str) -> str:
    reading, writing = os.pipe()
    if os.fork() == 0:
        os.write(writing, text(path).encode())
        os._exit(0)
    os.wait()
    return os.read(reading, 4096).decode()


class Probe:
    def __init__(self, machine: Machine) -> None:
        command = [sys.executable, "-BS", __file__]
        self.process: subprocess.Popen[Any] = machine.start(
            command,
            {"ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=False,
        )

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self.call, name)

    def call(self, function: object, *arguments: object, **options: object) -> Any:
        self.begin(function, *arguments, **options)
        return self.result()

    def begin(self, function: object, *arguments: object, **options: object) -> None:
        assert self.process.stdin
        pickle.dump((function, arguments, options), self.process.stdin)
        self.process.stdin.flush()

    def result(self) -> Any:
        assert self.process.stdout
        result = pickle.load(self.process.stdout)
        if isinstance(result, Exception):
            raise result
        return result

    def errno(self, function: object, *arguments: object, **options: object) -> int:
        """The error of a call, or 0."""
        try:
            self.call(function, *arguments, **options)
        except OSError as error:
            return error.errno or -1
        return 0


def serve() -> None:
    while sys.stdin.buffer.peek():  # type: ignore[attr-defined]
        function, arguments, options = pickle.load(sys.stdin.buffer)
        try:
            result = globals().get(function, function)(*arguments, **options)
        except Exception as error:
            result = error
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    serve()
