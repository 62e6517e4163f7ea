"""The processes in /proc: their names, cgroups and descriptors, and who may see them."""

from __future__ import annotations

import errno
import itertools
import os
from functools import partial
from typing import TYPE_CHECKING, Literal

from . import backport
from .clock import SECOND
from .fdinfo import HEADER, Client, GpuClock
from .gpu import Gpu
from .server import Call, fail
from .tree import FORBIDDEN

if TYPE_CHECKING:
    from .machine import Machine

# Above any real pid, so that none is taken for a program under test.
FIRST_PID = 5_000_000
FORK_NO_EXEC, KERNEL_THREAD = 0x40, 0x200000
# Links lead here, since a descriptor outlives the name of its file.
FILES = "/open-files"


class Process:
    """`cgroup` is a v2 path, or the whole file if it has a newline."""

    def __init__(
        self, table: Processes, pid: int, parent: int, uid: int, cgroup: str
    ) -> None:
        self._table = table
        self._machine = machine = table.machine
        self._tree = machine.tree
        self.pid, self.parent, self.uid, self.cgroup = pid, parent, uid, cgroup
        self.path = f"/proc/{pid}"
        self.program = b""
        self.flags = 0
        self.visible = True
        self.protected = False
        self.descriptors: dict[int, Client | None] = {}
        boot_ns = machine.clock.now_ns + int(machine.page.boottime_offset_ns)
        self.start_ticks = boot_ns * os.sysconf("SC_CLK_TCK") // SECOND

    def exec(self, program: str | bytes, comm: str | bytes | None = None) -> None:
        """`comm` is a name other than the program file's, such as a script's."""
        self.flags &= ~FORK_NO_EXEC
        self._publish(program, comm)

    def _publish(self, program: str | bytes, comm: str | bytes | None) -> None:
        self.program = os.fsencode(program)
        self.comm = os.fsencode(
            os.path.basename(self.program) if comm is None else comm
        )[:15]
        if not self.visible:
            return
        fields = [0] * 49  # from the fourth on
        fields[0], fields[5], fields[18] = self.parent, self.flags, self.start_ticks
        numbers = " ".join(map(str, fields)).encode()
        ids = f"\t{self.uid}" * 4
        escaped = self.comm.replace(b"\\", b"\\\\").replace(b"\n", b"\\n")
        status = f"\nState:\tS (sleeping)\nPid:\t{self.pid}\nUid:{ids}\nGid:{ids}\n"
        files = {
            "stat": b"%d (%s) S %s\n" % (self.pid, self.comm, numbers),
            "status": b"Name:\t" + escaped + status.encode(),
        }
        with self._machine.lock:
            self._tree.files(self.path, files)
            self._tree.remove(f"{self.path}/exe", park=False)
            if not self.flags & KERNEL_THREAD:
                target = os.path.join(b"/usr/bin", self.program)
                self._tree.link(f"{self.path}/exe", os.fsdecode(target))

    def move(self, cgroup: str) -> None:
        self.cgroup = cgroup
        text = cgroup if "\n" in cgroup else f"0::{cgroup}\n"
        if self.visible:
            self._tree.file(f"{self.path}/cgroup", os.fsencode(text))

    def open(
        self,
        gpu: Gpu,
        *,
        card: bool = False,
        client_id: int | None = None,
        vram: int = 0,
        system: int = 0,
    ) -> Client:
        """Opens the render node, or the card."""
        minor = gpu.card if card else gpu.render
        assert minor is not None
        client = Client(gpu, client_id or next(self._table.client_ids), minor)
        client.vram, client.system, client.pid = vram, system, self.pid
        with self._machine.lock:
            self._table.clients[client] = None
            if gpu.driver == "xe":
                gpu.pm.wake("a client opens", counted=False)
            self.hold(client)
            if gpu.backport:
                backport.add_client(client, self.pid, self.comm)
        return client

    def hold(self, client: Client | None = None, *, refuses_stat: bool = False) -> int:
        """Takes the lowest free descriptor, as dup and descriptor passing do.

        Without a client it is an ordinary file, or one on another user's FUSE mount.
        """
        with self._machine.lock:
            fd = next(n for n in itertools.count() if n not in self.descriptors)
            self.descriptors[fd] = client
            if client:
                client.holders.append((self, fd))
            self._show(fd, refuses_stat)
            self._count()
        return fd

    def close(self, what: Client | int) -> None:
        """Closes one descriptor, or all that it has of a client."""
        with self._machine.lock:
            for fd in [n for n, c in self.descriptors.items() if what in (n, c)]:
                self._release(fd)
                self._tree.remove(f"{self.path}/fd/{fd}", park=False)
                self._tree.remove(f"{self.path}/fdinfo/{fd}", park=False)
            self._count()

    def fork(self) -> Process:
        with self._machine.lock:
            child = self._table.spawn(
                self.program, parent=self.pid, uid=self.uid, cgroup=self.cgroup
            )
            child.flags |= FORK_NO_EXEC
            child._publish(child.program, child.comm)
            for client in filter(None, self.descriptors.values()):
                child.hold(client)
        return child

    def exit(self) -> None:
        with self._machine.lock:
            for fd in list(self.descriptors):
                self._release(fd)
            self._erase()
            del self._table.by_pid[self.pid]

    def hide(self) -> None:
        self.visible = False
        self._erase()

    def protect(self, protected: bool = True) -> None:
        """Makes the ptrace check fail, as for root without CAP_SYS_PTRACE."""
        with self._machine.lock:
            self.protected = protected
            for fd in self.descriptors:
                self._tree.remove(f"{self.path}/fd/{fd}", park=False)
                self._show(fd)

    def _erase(self) -> None:
        for name in ("fd", "fdinfo", "stat", "status", "cgroup", "exe"):
            self._tree.remove(f"{self.path}/{name}", park=False)
        # The next process of this pid must get another inode.
        self._tree.remove(self.path, park=self.pid not in self._table.never_reused)
        self._table.never_reused.discard(self.pid)

    def _release(self, fd: int) -> None:
        if client := self.descriptors.pop(fd):
            client.holders.remove((self, fd))
            if not client.holders:
                client.idle()
                if client.gpu.driver == "xe" and not client.unplugged:
                    client.gpu.pm.wake("a client closes", counted=False)
                del self._table.clients[client]
                if client.folder:
                    self._tree.remove(client.folder, park=False)

    def _show(self, fd: int, refuses_stat: bool = False) -> None:
        if not self.visible:
            return
        client = self.descriptors[fd]
        target = self._table.node(client.minor) if client else f"{FILES}/file"
        refused = self.protected or refuses_stat
        self._tree.link(f"{self.path}/fd/{fd}", FORBIDDEN if refused else target)
        self._tree.file(
            f"{self.path}/fdinfo/{fd}",
            client.fdinfo if client else HEADER.encode(),
            guard=self._may_trace if self.protected else None,
        )

    def _count(self) -> None:
        size = len(self.descriptors) if self._machine.kernel.at_least(6, 2) else 0
        if self.visible:
            self._tree.mkdir(f"{self.path}/fd", size=size, guard=self._may_list)

    def _may_list(self, call: Call, fd: int) -> None:
        kernel = self._machine.kernel
        if kernel.uid != self.uid:
            overrides = ("dac_read_search", "dac_override")
            if not any(kernel.capable(call.process.pid, c) for c in overrides):
                raise fail(errno.EACCES)
            # The kernel would refuse each descriptor instead; see protect().
            if not kernel.capable(call.process.pid, "sys_ptrace"):
                raise fail(errno.EACCES)

    def _may_trace(self, call: Call, fd: int) -> None:
        raise fail(errno.EACCES)


class Processes:
    """At the start there are init and kthreadd."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.by_pid: dict[int, Process] = {}
        self.clients: dict[Client, None] = {}
        self.clocks = {gpu: GpuClock(gpu) for gpu in machine.gpus}
        self.client_ids = itertools.count(1)
        self.never_reused: set[int] = set()
        self._pids = itertools.count(FIRST_PID)
        machine.tree.file(f"{FILES}/file", b"")
        machine.clock.on_span.append(self._run)
        machine.on_unbind.append(self._unplug)
        self.init = self.spawn("systemd", pid=1, parent=0, cgroup="/init.scope")
        self.kthreadd = self.spawn("kthreadd", pid=2, parent=0, files=0)
        self.kthreadd.flags = KERNEL_THREAD
        self.kthreadd.exec("kthreadd")

    def spawn(
        self,
        program: str | bytes,
        *,
        pid: int | None = None,
        parent: int = 1,
        uid: int = 0,
        cgroup: str = "/",
        files: int = 3,
    ) -> Process:
        """Starts a process with `files` ordinary descriptors.

        Give `pid` to both processes if it is to be used twice.
        """
        with self.machine.lock:
            self.machine.clock.catch_up()
            if pid is None:
                pid = next(self._pids)
                self.never_reused.add(pid)
            assert pid not in self.by_pid
            process = self.by_pid[pid] = Process(self, pid, parent, uid, cgroup)
            process.exec(program)
            process.move(cgroup)
            process._count()
            for _ in range(files):
                process.hold()
        return process

    def mount_debugfs(self) -> None:
        """Adds each GPU's list of clients, with the columns of Linux 6.12."""
        column = "tgid" if self.machine.kernel.at_least(6, 4) else "pid"

        def listing(gpu: Gpu) -> bytes:
            text = (
                f"{'command':>20} {column:>5} dev master a   uid      magic\n".encode()
            )
            for client in (c for c in self.clients if c.gpu is gpu):
                process = self.by_pid.get(client.pid)
                name, uid = (
                    (process.comm, process.uid) if process else (b"<unknown>", 0)
                )
                row = (name, client.pid, client.minor, uid, 0)
                text += b"%20s %5d %3d   n    n %5d %10u\n" % row
            return text

        for gpu in self.machine.gpus:
            path = f"/sys/kernel/debug/dri/{gpu.card}/clients"
            self.machine.tree.file(path, partial(listing, gpu))

    def hide_all(self, how: Literal["hidepid", "namespace"], *but: Process) -> None:
        """Takes processes out of /proc. Their clients go on working."""
        with self.machine.lock:
            for process in self.by_pid.values():
                if process not in but:
                    process.hide()
            if how == "namespace":
                for pid, program in ((1, "tini"), (2, "sh")):
                    del self.by_pid[pid]
                    self.spawn(program, pid=pid, parent=pid - 1)

    def node(self, minor: int) -> str:
        path = f"{FILES}/drm{minor}"
        if not self.machine.tree.exists(path):
            self.machine.tree.node(path, minor, lambda call, fd: None)
        return path

    def _run(self, span_ns: int) -> None:
        for client in self.clients:
            client.run(span_ns)

    def _unplug(self, gpu: Gpu) -> None:
        for client in self.clients:
            if client.gpu is gpu:
                client.unplugged = True
                client.shares.clear()
