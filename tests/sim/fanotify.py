"""fanotify's marks on files, and the programs that open those files.

It follows fs/notify/fanotify of Linux: an open waits for each group in turn, events
of one thread and file merge, and an event whose file has gone is lost.
"""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import stat
import struct
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from .descriptors import OpenFile
from .server import Call, Process, fail

if TYPE_CHECKING:
    from .machine import Machine

CLOSE_WRITE, CLOSE_NOWRITE, OPEN, OPEN_PERM = 0x8, 0x10, 0x20, 0x10000
MARK_ADD, MARK_FLUSH, ALLOW = 0x1, 0x80, 1
SYS_OPENAT = {"x86_64": 257, "i686": 295}.get(os.uname().machine, 56)
# Above any real pid, and below those of processes.py.
FIRST_OPENER = 4_900_000
# Only the host's network namespace has this sysctl.
HOST_NETWORK = "/proc/sys/net/core/netdev_max_backlog"
HOST_ROOT = "/proc/1/root"
PATIENCE_SECONDS = 120


@dataclass(eq=False)
class Event:
    mask: int
    thread: int
    path: str
    inode: int
    on_read_only_mount: bool = False
    is_allowed: bool | None = None


class Group(OpenFile):
    is_of_gpu = False

    def __init__(self, machine: Machine, number: int, access: int) -> None:
        self._machine = machine
        self._access = access
        self.marks: dict[int, int] = {}  # masks by inode
        self.queue: list[Event] = []
        self.unanswered: dict[int, Event] = {}  # by the event's descriptor
        self.last_read: Event | None = None
        self.reader: Process | None = None  # until it polls again
        self.is_closed = False
        fifo = machine.root / f"fanotify{number}"
        os.mkfifo(fifo)
        fifo.chmod(0o644)
        self._signal = os.open(fifo, os.O_RDWR | os.O_NONBLOCK)

    @property
    def is_settled(self) -> bool:
        return self.is_closed or not (self.queue or self.reader)

    def post(self, event: Event) -> bool:
        """False if the group does not care."""
        if self.is_closed or not self.marks.get(event.inode, 0) & event.mask:
            return False
        for queued in self.queue:
            same = (queued.thread, queued.inode) == (event.thread, event.inode)
            if same and not (queued.mask | event.mask) & OPEN_PERM:
                queued.mask |= event.mask
                return True
        self.queue.append(event)
        os.write(self._signal, b"!")
        return True

    def read(self, call: Call) -> bytes:
        self._machine.activity.record(call, "fanotify", "read")
        if not self.queue:
            raise fail(errno.EAGAIN)
        os.read(self._signal, 1)
        self.reader = call.process
        event = self.last_read = self.queue.pop(0)
        if code := self._refusal(event):
            event.is_allowed, self.last_read = False, None
            raise fail(code)
        real = os.fsencode(self._machine.tree.real(event.path))
        return struct.pack("=Ii", event.mask, event.thread) + real

    def close(self) -> None:
        if not self.is_closed:
            os.close(self._signal)
        self.is_closed = True

    def _refusal(self, event: Event) -> int:
        """The kernel opens the file for the reader of the event."""
        try:
            status = os.stat(self._machine.tree.real(event.path))
        except FileNotFoundError:
            return errno.ENODEV
        if status.st_ino != event.inode:
            return errno.ENODEV
        if self._access == os.O_RDONLY:
            return 0 if status.st_mode & stat.S_IRUSR else errno.EACCES
        if event.on_read_only_mount:
            return errno.EROFS
        return errno.EACCES if self._machine.fanotify.forbids_writing else 0


@dataclass
class Opener:
    """A process with a file open. A test may set who closes it."""

    pid: int
    closed_by: int
    waited_s: float = 0  # in real time


class Fanotify:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._tree = machine.tree
        self._groups: list[Group] = []
        self._pids = itertools.count(FIRST_OPENER)
        self._descriptors = itertools.count(3)
        self._waiting = 0
        # A security module does not let the listeners open sysfs for writing.
        self.forbids_writing = False
        self._has_own_network = False
        self._tree.file(HOST_NETWORK, 1000)
        server = machine.server
        server.before_call.append(self._hold_time)
        server.handle("fanotify.init", self._init)
        server.handle("fanotify.opened", self._opened)
        server.handle("fanotify.mark", self._mark)
        server.handle("fanotify.delivered", self._delivered)
        server.handle("fanotify.settled", self._settled)
        server.handle("fanotify.answer", self._answer)

    @property
    def groups(self) -> list[Group]:
        with self._machine.lock:
            self._machine.server.reap()
            return [group for group in self._groups if not group.is_closed]

    def is_marked(self, path: str) -> bool:
        inode = os.stat(self._tree.real(path)).st_ino
        return any(inode in group.marks for group in self.groups)

    def enter_network_namespace(self) -> None:
        """Programs get a sysfs of their own, on which a mark sees nothing."""
        self._has_own_network = True
        self._tree.remove(HOST_NETWORK)
        self._tree.link(HOST_ROOT, "/")

    @contextlib.contextmanager
    def opened(
        self,
        path: str,
        flags: int = os.O_WRONLY,
        *,
        pid: int | None = None,
        visible: bool = True,
        read_only_mount: bool = False,
    ) -> Iterator[Opener]:
        """Opens a file as root does, once every group has allowed that.

        Without `visible`, the opener is outside the listeners' PID namespace.
        """
        pid = (pid or next(self._pids)) if visible else 0
        opener, status = Opener(pid, pid), os.stat(self._tree.real(path))
        event = partial(
            Event, path=path, inode=status.st_ino, on_read_only_mount=read_only_mount
        )
        started = time.monotonic()
        with self._machine.lock:
            self._ask(partial(event, OPEN_PERM, pid), flags, self._wait)
            opener.waited_s = time.monotonic() - started
            if not status.st_mode & (stat.S_IWUSR if flags else stat.S_IRUSR):
                raise fail(errno.EACCES)
            link = f"/proc/{pid}/fd/{next(self._descriptors)}"
            if pid and self.is_marked(path):
                self._tree.link(link, path)
            self._tell(event(OPEN, pid))
        try:
            yield opener
        finally:
            with self._machine.lock:
                self._forget(link)
                closed = CLOSE_WRITE if flags else CLOSE_NOWRITE
                self._tell(event(closed, opener.closed_by))

    def close(self) -> None:
        for group in self._groups:
            group.close()

    def _wait(self, done: Callable[[], object]) -> None:
        machine = self._machine
        if not done():
            if machine.clock.stepped:
                machine.page.monotonic_ns = machine.clock.now_ns
            machine.server.notify()
            machine.wait_for(done, PATIENCE_SECONDS)

    def _ask(
        self,
        question: Callable[[], Event],
        flags: int,
        wait: Callable[[Callable[[], object]], object],
    ) -> None:
        for group in self.groups:
            event = question()
            if not group.post(event):
                continue
            call = f"/proc/{event.thread}/syscall"
            words = (0xFFFFFF9C, 0x7F0000001000, flags, 0, 0, 0, 0x7FFC0000, 0x401000)
            if event.thread:
                self._tree.file(call, f"{SYS_OPENAT} " + " ".join(map(hex, words)))
            self._waiting += 1
            try:
                wait(lambda: group.is_closed or event.is_allowed is not None)
            finally:
                self._waiting -= 1
                self._forget(call)
            if event.is_allowed is False:
                raise fail(errno.EPERM)

    def _forget(self, path: str) -> None:
        """Removes an opener's file, and the folders that this leaves empty."""
        self._tree.remove(path, park=False)
        while (path := os.path.dirname(path)) != "/proc":
            with contextlib.suppress(OSError):
                os.rmdir(self._tree.real(path))

    def _tell(self, event: Event, waits: bool = True) -> None:
        """Waits until the event has been dealt with, unless a test holds that up."""
        told = [group for group in self.groups if group.post(Event(**vars(event)))]

        def is_read() -> bool:
            is_held_up = self._machine.activity.held_calls > 0
            return is_held_up or all(group.is_settled for group in told)

        if waits:
            self._wait(is_read)

    def _hold_time(self, call: Call) -> None:
        """A command's sleep takes no real time, and would use up a guard's 4 s."""
        if call.op == "sleep" and self._waiting:
            call.wait(lambda: not self._waiting, timeout=10)

    def _admit(self, path: str, inode: int, call: Call, fd: int) -> None:
        """A program under test reads a marked file. Its close is told at once."""
        thread = call.args[3]
        self._ask(partial(Event, OPEN_PERM, thread, path, inode), 0, call.wait)
        self._tell(Event(OPEN | CLOSE_NOWRITE, thread, path, inode), waits=False)

    def _group(self, call: Call) -> Group:
        group = self._machine.descriptors.get(call, call.args[0])
        assert isinstance(group, Group)
        return group

    def _init(self, call: Call) -> int:
        self._machine.activity.record(call, "fanotify", "init")
        if not self._machine.kernel.capable(call.process.pid, "sys_admin"):
            raise fail(errno.EPERM)
        number = len(self._groups)
        self._groups.append(Group(self._machine, number, call.args[1] & os.O_ACCMODE))
        return number

    def _opened(self, call: Call) -> None:
        self._machine.descriptors.add(call, call.args[0], self._groups[call.args[1]])

    def _mark(self, call: Call) -> None:
        if call.args[1] == MARK_FLUSH:
            self._group(call).marks.clear()
            return
        assert call.args[1] == MARK_ADD, "only marks on single files are modelled"
        group, given, kernel = (
            self._group(call),
            call.data.decode(),
            self._machine.kernel,
        )
        self._machine.activity.record(call, "fanotify", given)
        real = os.path.realpath(self._tree.real(given))
        status, path = os.stat(real), real.removeprefix(self._tree.real(""))
        overrides = ("dac_override", "dac_read_search")
        may_read = any(kernel.capable(call.process.pid, c) for c in overrides)
        if not status.st_mode & stat.S_IROTH and not may_read:
            raise fail(errno.EACCES)
        if not self._has_own_network or given.startswith(HOST_ROOT):
            group.marks[status.st_ino] = call.args[2]
            if status.st_mode & stat.S_IROTH:
                self._tree.set_guard(path, partial(self._admit, path, status.st_ino))

    def _delivered(self, call: Call) -> None:
        group, fd = self._group(call), call.args[1]
        event, group.last_read = group.last_read, None
        assert event
        if fd < 0:
            event.is_allowed = False
        elif event.mask & OPEN_PERM:
            group.unanswered[fd] = event

    def _settled(self, call: Call) -> None:
        for group in self._groups:
            if group.reader is call.process:
                group.reader = None

    def _answer(self, call: Call) -> None:
        event = self._group(call).unanswered.pop(call.args[1], None)
        if event is None:
            raise fail(errno.ENOENT)
        event.is_allowed = call.args[2] == ALLOW
