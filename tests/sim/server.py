"""The model's end of link.c: handlers by name, and the processes that call them.

Every connection has a thread, and every handler runs under one lock. A handler
that waits (`Call.wait`, `Gate`) lets go of the lock, so it blocks its caller only.
"""

from __future__ import annotations

import contextlib
import errno
import os
import select
import socket
import struct
import threading
import time
from collections.abc import Callable
from pathlib import Path

from .changes import Changes

REQUEST = struct.Struct("=32s6qQQ")
REPLY = struct.Struct("=qqQ")
DONE, PEEK, POKE = range(3)


class Hangup(Exception):
    """The caller has died, or the machine is being switched off."""


def fail(code: int) -> OSError:
    """`raise fail(errno.EIO)` in a handler makes its result -EIO."""
    return OSError(code, os.strerror(code))


class Process:
    """A real process that has called the model."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.alive = True
        self.on_exit: list[Callable[[], None]] = []


class Call:
    """One request: `args` are its six integers and `data` its bytes."""

    def __init__(self, server: Server, peer: socket.socket, process: Process) -> None:
        self._server = server
        self._peer = peer
        self.process = process
        op, *args, size, capacity = REQUEST.unpack(self._receive(REQUEST.size))
        self.op: str = op.rstrip(b"\0").decode()
        self.args: list[int] = args
        self.capacity: int = capacity
        self.data = self._receive(size)
        # Called once the result is settled, before the caller has it.
        self.before_reply: list[Callable[[], object]] = []

    def peek(self, address: int, size: int) -> bytes:
        """Reads the caller's memory."""
        if address == 0 and size:
            raise fail(errno.EFAULT)
        self._send(PEEK, address, size, b"")
        return self._receive(size)

    def poke(self, address: int, data: bytes) -> None:
        """Writes the caller's memory."""
        if address == 0 and data:
            raise fail(errno.EFAULT)
        self._send(POKE, address, len(data), data)

    def wait(self, done: Callable[[], object], timeout: float | None = None) -> bool:
        """Blocks the caller until `done()`, or for `timeout` real seconds.

        `done` is tried after each request, clock step and `Server.notify`, by
        that thread. It must neither block nor change anything.
        """
        server = self._server
        server.changed.notify_all()
        server.changed.wait_for(
            lambda: server.closed or not self.process.alive or done(), timeout
        )
        if server.closed or not self.process.alive:
            raise Hangup
        return bool(done())

    def finish(self, result: int, data: bytes) -> None:
        for action in self.before_reply:
            with self._server.lock:
                action()
        self._send(DONE, result, len(data), data[: self.capacity])

    def _send(self, kind: int, value: int, size: int, data: bytes) -> None:
        try:
            self._peer.sendall(REPLY.pack(kind, value, size) + data)
        except OSError as error:
            raise Hangup from error

    def _receive(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            try:
                more = self._peer.recv(size - len(data))
            except OSError as error:
                raise Hangup from error
            if not more:
                raise Hangup
            data += more
        return data


# None is 0; bytes alone have their length as the result.
Result = int | bytes | tuple[int, bytes] | None
Handler = Callable[[Call], Result]


class Gate:
    """Blocks those who enter until it is opened, which may be never."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self.is_open = False
        self.waiting = 0

    def enter(self, call: Call) -> None:
        self.waiting += 1
        try:
            call.wait(lambda: self.is_open)
        finally:
            self.waiting -= 1

    def open(self) -> None:
        self.is_open = True
        self._server.notify()


class Server:
    def __init__(self, path: Path) -> None:
        self.lock = threading.RLock()
        self.changed = Changes(self.lock)
        self.closed = False
        self.handlers: dict[str, Handler] = {}
        self.before_call: list[Callable[[Call], None]] = []
        self.processes: dict[int, Process] = {}
        self._bugs: list[Exception] = []
        self._by_pidfd: dict[int, Process] = {}
        self._peers: set[socket.socket] = set()
        self._deaths = select.epoll()
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(path))
        path.chmod(0o666)
        self._listener.listen(128)
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def handle(self, op: str, handler: Handler) -> None:
        self.handlers[op] = handler

    def notify(self) -> None:
        """Makes everybody who waits look again."""
        with self.lock:
            self.changed.notify_all()

    def wait_for(
        self, done: Callable[[], object], timeout: float = 30, *, is_pure: bool = False
    ) -> None:
        """Blocks the test until `done()`, for at most `timeout` real seconds.

        One that neither blocks nor changes anything is pure. Those who change the
        model then try it, which spares the test a wake-up at each request.
        """
        deadline = time.monotonic() + timeout
        with self.lock:
            while not (self._bugs or done()):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"still waiting after {timeout} s")
                if is_pure:
                    self.changed.wait_for(done, 0.02)
                else:
                    self.changed.wait(0.02)
            if self._bugs:
                raise self._bugs[0]

    def reap(self) -> None:
        """Takes note of the processes that have died."""
        with self.lock:
            while not self.closed and (deaths := self._deaths.poll(0, 1)):
                ((pidfd, _),) = deaths
                process = self._by_pidfd.pop(pidfd)
                self._deaths.unregister(pidfd)
                os.close(pidfd)
                del self.processes[process.pid]
                process.alive = False
                for callback in list(process.on_exit):
                    callback()
                self.changed.notify_all()

    def close(self) -> None:
        """Hangs up on everybody, and raises the first exception of a handler."""
        with self.lock:
            self.closed = True
            self.changed.notify_all()
            for peer in [self._listener, *self._peers]:
                with contextlib.suppress(OSError):
                    peer.shutdown(socket.SHUT_RDWR)
        self._watcher.join()
        self._listener.close()
        self._deaths.close()
        for pidfd in self._by_pidfd:
            os.close(pidfd)
        if self._bugs:
            raise self._bugs[0]

    def _watch(self) -> None:
        sources = select.poll()
        sources.register(self._listener, select.POLLIN)
        sources.register(self._deaths, select.POLLIN)
        while True:
            ready = dict(sources.poll())
            with self.lock:
                if self.closed:
                    return
                self.reap()
                if self._listener.fileno() in ready:
                    self._admit(self._listener.accept()[0])

    def _admit(self, peer: socket.socket) -> None:
        credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        pid = struct.unpack("3i", credentials)[0]
        if pid not in self.processes:
            try:
                pidfd = os.pidfd_open(pid)
            except ProcessLookupError:
                peer.close()
                return
            self.processes[pid] = self._by_pidfd[pidfd] = Process(pid)
            self._deaths.register(pidfd, select.EPOLLIN)
        self._peers.add(peer)
        arguments = (peer, self.processes[pid])
        threading.Thread(target=self._serve, args=arguments, daemon=True).start()

    def _serve(self, peer: socket.socket, process: Process) -> None:
        with contextlib.suppress(Hangup):
            while True:
                call = Call(self, peer, process)
                with self.lock:
                    self.reap()
                    if self.closed or not process.alive:
                        break
                    result, data = self._answer(call)
                    self.changed.notify_all()
                call.finish(result, data)
        with self.lock:
            self._peers.discard(peer)
            peer.close()

    def _answer(self, call: Call) -> tuple[int, bytes]:
        try:
            for hook in self.before_call:
                hook(call)
            result = self.handlers[call.op](call)
        except Hangup:
            raise
        except OSError as error:
            return -(error.errno or errno.EIO), b""
        except Exception as bug:
            self._bugs.append(bug)
            return -errno.EIO, b""
        if isinstance(result, bytes):
            return len(result), result
        return result if isinstance(result, tuple) else (result or 0, b"")
