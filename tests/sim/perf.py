"""The perf core: PMUs in sysfs, permission, groups, reads, and how events end."""

from __future__ import annotations

import enum
import errno
import itertools
import select
import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .descriptors import OpenFile
from .server import Call, fail

if TYPE_CHECKING:
    from .machine import Machine

DEVICES = "/sys/bus/event_source/devices"
ATTR = struct.Struct("=IIQQQQQ44xi")
DISABLED, EXCLUDE_BITS, USE_CLOCKID = 1, 0b1111 << 4 | 0b11 << 19, 1 << 25
SAMPLE_BRANCH_STACK = 1 << 11
TIME_ENABLED, TIME_RUNNING, ID, GROUP = 1, 2, 4, 8
IOC_ENABLE, IOC_DISABLE, IOC_RESET = 0x2400, 0x2401, 0x2403
IOC_ID = 0x80002407 | struct.calcsize("P") << 16
IOC_FLAG_GROUP = 1


class Ending(enum.Enum):
    """What open events do when their PMU goes."""

    REVOKED = enum.auto()  # the group dissolves; poll and ioctls fail
    FROZEN = enum.auto()  # whole reads succeed, like those of an idle GPU
    CLOSED = enum.auto()  # the driver closes the descriptors


@dataclass
class Source:
    """What an event counts: a running total, or a sample that each read adds."""

    value: Callable[[], int]
    adds_per_read: bool = False
    release: Callable[[], None] = lambda: None


@dataclass(eq=False)
class Pmu:
    name: str
    type: int
    # Makes the source for a config, or raises the driver's error.
    source: Callable[[int], Source]
    refuses_exclude: bool


class Event(OpenFile):
    def __init__(
        self, machine: Machine, pmu: Pmu, config: int, read_format: int, cpu: int
    ) -> None:
        self._machine = machine
        self._source: Source | None = pmu.source(config)
        self._read_format = read_format
        self._baseline = 0
        self._since_ns = 0
        self.name = f"{pmu.name}/{config:#x}"
        self.pmu = pmu
        self.cpu = cpu
        self.id = next(machine.perf.event_ids)
        self.clock: int | None = None
        self.leader = self
        self.members = [self]  # empty unless this is the leader
        self.enabled = False
        self.revoked = False
        self.in_error = False
        self.count = 0
        self.enabled_ns = 0

    def update(self, sample: bool = False) -> None:
        """Adds what has happened since the last update, if the event was on."""
        source, now_ns = self._source, self._machine.clock.now_ns
        counting = self.enabled and self.leader.enabled
        if source and not source.adds_per_read:
            total = source.value()
            self.count += total - self._baseline if counting else 0
            self._baseline = total
        elif source and counting and sample:
            self.count += source.value()
        self.enabled_ns += now_ns - self._since_ns if counting else 0
        self._since_ns = now_ns

    def freeze(self) -> None:
        self.update()
        if self._source:
            self._source.release()
        self._source = None

    def stop(self) -> None:
        """Takes the event off its CPU and out of its group."""
        self.update()
        self.enabled = False
        if self.leader is not self:
            self.leader.members.remove(self)
        for member in [self, *self.members]:
            member.update()
            member.leader, member.members = member, [member]

    def close(self) -> None:
        self.stop()
        self.freeze()

    def poll(self) -> int:
        return select.POLLERR if self.revoked else select.POLLHUP

    def read(self, call: Call) -> bytes:
        self._machine.activity.record(call, "perf_read", self.pmu.name)
        if self.in_error:
            return b""
        wanted = self._read_format
        events = self.leader.members if wanted & GROUP else [self]
        times = bool(wanted & TIME_ENABLED) + bool(wanted & TIME_RUNNING)
        length = bool(wanted & GROUP) + times + len(events) * (2 if wanted & ID else 1)
        if 8 * length > call.capacity:
            raise fail(errno.ENOSPC)
        words = [len(events)] if wanted & GROUP else []
        for event in events:
            event.update(sample=True)
            words += [event.count % 2**64, event.id][: 2 if wanted & ID else 1]
        words[1:1] = [events[0].enabled_ns] * times
        return struct.pack(f"={length}Q", *words)

    def ioctl(self, call: Call, request: int, argument: int) -> None:
        self._machine.activity.record(call, "ioctl", f"{self.pmu.name}/{request:#x}")
        if self.revoked:
            raise fail(errno.ENODEV)
        if request == IOC_ID:
            call.poke(argument, struct.pack("=Q", self.id))
            return
        if request not in (IOC_ENABLE, IOC_DISABLE, IOC_RESET):
            raise fail(errno.ENOTTY)
        for event in self.leader.members:
            event.update()
        for event in self.leader.members if argument & IOC_FLAG_GROUP else [self]:
            if request == IOC_RESET:
                event.count = 0
            else:
                event.enabled = request == IOC_ENABLE


class Perf:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._kernel = machine.kernel
        self.pmus: dict[str, Pmu] = {}
        self.event_ids: Iterator[int] = itertools.count(101)
        # The next PMU gets the lowest free type from here on.
        self.first_type = 14
        machine.tree.mkdir(DEVICES)
        machine.server.handle("perf_event_open", self._open)
        machine.kernel.on_cpu_offline.append(self._cpu_offline)

    def events(self, pmu: str | None = None) -> list[Event]:
        """The events that are open now."""
        events = [f for f in self._machine.descriptors if isinstance(f, Event)]
        return [event for event in events if pmu in (None, event.pmu.name)]

    def register(
        self,
        name: str,
        files: Mapping[str, str],
        source: Callable[[int], Source],
        *,
        refuses_exclude: bool = False,
    ) -> None:
        """`files` are those below the PMU's folder, such as "events/energy-gpu"."""
        used = {pmu.type for pmu in self.pmus.values()}
        number = next(n for n in itertools.count(self.first_type) if n not in used)
        self.pmus[name] = Pmu(name, number, source, refuses_exclude)
        tree, folder = self._machine.tree, f"/sys/devices/{name}"
        tree.files(folder, {"type": number, **files})
        tree.file(f"{folder}/cpumask", lambda: self._kernel.pmu_cpu)
        tree.link(f"{DEVICES}/{name}", folder)

    def unregister(self, name: str, ending: Ending) -> None:
        pmu = self.pmus.pop(name)
        self._machine.tree.remove(f"{DEVICES}/{name}")
        self._machine.tree.remove(f"/sys/devices/{name}")
        for event in [event for event in self.events() if event.pmu is pmu]:
            event.freeze()
            if ending is Ending.REVOKED:
                event.stop()
                event.revoked = True
            elif ending is Ending.CLOSED:
                self._machine.descriptors.revoke(event)

    def _cpu_offline(self, cpu: int) -> None:
        kernel = self._kernel
        if kernel.has_sibling(cpu):
            heir: int | None = cpu ^ 1
        else:
            heir = min(kernel.cpus) if kernel.at_least(6, 15) else None
        for event in [event for event in self.events() if event.cpu == cpu]:
            if heir is not None and cpu == kernel.pmu_cpu:
                event.cpu = heir
            else:
                event.stop()

    def _check_permission(self, pid: int) -> None:
        kernel = self._kernel
        paranoid = kernel.sysctl["kernel/perf_event_paranoid"]
        if kernel.seccomp:
            raise fail(errno.EPERM)
        # Level 3 is Debian's addition, and does not know CAP_PERFMON.
        if paranoid >= 3 and not kernel.capable(pid, "sys_admin"):
            raise fail(errno.EACCES)
        if paranoid > 0 and not kernel.perfmon_capable(pid):
            raise fail(errno.EACCES)

    def _check_cpu(self, pid: int, cpu: int) -> None:
        if pid != -1 or cpu < 0:
            raise fail(errno.EINVAL)
        if cpu != self._kernel.pmu_cpu and not self._kernel.at_least(6, 15):
            raise fail(errno.EINVAL)
        if cpu not in self._kernel.cpus:
            raise fail(errno.ENODEV)

    def _open(self, call: Call) -> None:
        fd, pid, cpu, group_fd = call.args[:4]
        fields = ATTR.unpack(call.data)
        number, _, config, period, sample_type, read_format, bits, clock = fields
        pmu = next((p for p in self.pmus.values() if p.type == number), None)
        name = pmu.name if pmu else number
        self._machine.activity.record(call, "perf_open", f"{name}/{config:#x}")
        self._check_permission(call.process.pid)
        if pmu is None or pmu not in self.pmus.values():
            raise fail(errno.ENOENT)
        if period or (pmu.refuses_exclude and bits & EXCLUDE_BITS):
            raise fail(errno.EINVAL)
        if sample_type & SAMPLE_BRANCH_STACK:
            raise fail(errno.EOPNOTSUPP)
        self._check_cpu(pid, cpu)
        clock = clock if bits & USE_CLOCKID else None
        leader = self._leader(call, group_fd)
        if leader and (leader.pmu, leader.cpu, leader.clock) != (pmu, cpu, clock):
            raise fail(errno.EINVAL)

        event = Event(self._machine, pmu, config, read_format, cpu)
        event.clock = clock
        if leader:
            event.leader, event.members = leader, []
            leader.members.append(event)
        event.update()
        event.enabled = not bits & DISABLED
        self._machine.descriptors.add(call, fd, event)

    def _leader(self, call: Call, group_fd: int) -> Event | None:
        if group_fd == -1:
            return None
        leader = self._machine.descriptors.get(call, group_fd)
        if not isinstance(leader, Event):
            raise fail(errno.EBADF)
        if leader.leader is not leader:
            raise fail(errno.EINVAL)
        return leader
