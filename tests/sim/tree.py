"""The machine's /sys, /dev/dri, /proc and /run, as real files that the preload
redirects to. All paths here are those that a program sees, without links in them.
"""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from .activity import Activity
from .modes import mode_of
from .power import RuntimePm
from .server import Call, Server, fail

# An entry's nature is in its modification time; see preload/preload.h.
MARK_BASE = 0x51300
SIZED, DYNAMIC, GUARDED, NODE, REMOVED, DENIED = (1 << bit for bit in range(6))
SYSFS_FILE_SIZE = 4096

# A link to this makes stat and open fail with EACCES.
FORBIDDEN = "/forbidden"

# Bytes are served as they are; anything else gets a newline.
Value = str | int | bytes
Content = Value | Callable[[], Value]
# Runs when the entry is opened, with the descriptor, and may raise an OSError.
Guard = Callable[[Call, int], None]


@dataclass
class Entry:
    path: str
    content: Content = b""
    wakes: RuntimePm | None = None
    guard: Guard | None = None
    flags: int = 0
    argument: int = 0


def _encode(value: Value) -> bytes:
    return value if isinstance(value, bytes) else f"{value}\n".encode()


def _mark(real: str, flags: int, argument: int) -> None:
    os.utime(real, ns=(0, (MARK_BASE + flags) * 10**9 + argument))


class Tree:
    def __init__(self, root: Path, server: Server, activity: Activity) -> None:
        self._root = str(root)
        self._lock = server.lock
        self._activity = activity
        self._by_inode: dict[int, Entry] = {}
        self._marked_folders: dict[str, Entry] = {}
        self._graves = itertools.count()
        self._caller: Call | None = None
        (root / "graveyard").mkdir()
        for folder in ("/sys", "/proc", "/dev", "/run"):
            self.mkdir(folder)
        os.chmod(self.real("/run"), 0o1777)
        os.symlink("/proc/self", f"{root}/fs/proc/self")
        self._put(Entry(FORBIDDEN, flags=DENIED), b"", 0o644)
        server.handle("open", self._open)
        server.handle("read.file", self._read)

    @property
    def caller(self) -> Call:
        """The read that a dynamic file is answering."""
        assert self._caller is not None
        return self._caller

    def real(self, path: str) -> str:
        if path.startswith("/proc/self/"):
            return self._root + path.removeprefix("/proc")
        return f"{self._root}/fs{path}"

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.real(path))

    def paths(self) -> list[str]:
        """All that stands for something of the kernel's."""
        root = self.real("")
        found = (
            os.path.join(folder, name).removeprefix(root)
            for top in ("/sys", "/dev/dri", "/proc")
            for folder, folders, files in os.walk(root + top)
            for name in folders + files
        )
        return sorted(path for path in found if path != "/proc/self")

    def contents(self) -> Iterator[tuple[str, bytes]]:
        """Each file that can be read now, with its text."""
        for entry in list(self._by_inode.values()):
            if os.path.isfile(self.real(entry.path)):
                with contextlib.suppress(OSError):
                    content = entry.content
                    yield entry.path, _encode(
                        content() if callable(content) else content
                    )

    def file(
        self,
        path: str,
        content: Content,
        *,
        wakes: RuntimePm | None = None,
        guard: Guard | None = None,
    ) -> None:
        """Creates a file, or replaces its content and keeps its inode.

        A function is called at each read from offset 0, and may raise an OSError.
        """
        dynamic = callable(content) or wakes is not None
        flags = SIZED | (DYNAMIC if dynamic else 0) | (GUARDED if guard else 0)
        size = SYSFS_FILE_SIZE if path.startswith("/sys/") else 0
        text = b"" if callable(content) else _encode(content)
        self._put(Entry(path, content, wakes, guard, flags, size), text, mode_of(path))

    def files(
        self,
        folder: str,
        contents: Mapping[str, Content],
        *,
        wakes: RuntimePm | None = None,
    ) -> None:
        for name, content in contents.items():
            self.file(f"{folder}/{name}", content, wakes=wakes)

    def set_guard(self, path: str, guard: Guard) -> None:
        entry = self._by_inode[os.stat(self.real(path)).st_ino]
        entry.guard, entry.flags = guard, entry.flags | GUARDED
        _mark(self.real(path), entry.flags, entry.argument)

    def node(self, path: str, minor: int, guard: Guard) -> None:
        """A character device of major 226."""
        self._put(Entry(path, guard=guard, flags=NODE, argument=minor), b"", 0o666)

    def link(self, path: str, target: str) -> None:
        """As in the kernel, links in /sys are relative and others are not."""
        folder = os.path.dirname(path)
        if path.startswith("/sys/"):
            above, name = os.path.split(target)
            target = os.path.normpath(f"{os.path.relpath(above, folder)}/{name}")
        elif target.startswith("/"):
            target = self.real(target)
        with self._lock:
            self._ensure(folder)
            os.symlink(target, self.real(path))
            self._remark(folder)

    def mkdir(
        self, path: str, *, size: int | None = None, guard: Guard | None = None
    ) -> None:
        """Creates a folder, or sets the st_size and the guard of one that exists."""
        with self._lock:
            self._ensure(path)
            if size is not None or guard or path in self._marked_folders:
                flags = (0 if size is None else SIZED) | (GUARDED if guard else 0)
                entry = Entry(path, guard=guard, flags=flags, argument=size or 0)
                self._by_inode[os.stat(self.real(path)).st_ino] = entry
                self._marked_folders[path] = entry
                self._remark(path)

    def remove(self, path: str, *, park: bool = True) -> None:
        """Removes an entry and all below it, if it exists. Open files then fail.

        Parking keeps its inode numbers from being used again, as kernfs does.
        """
        with self._lock:
            if self.exists(path):
                self._bury(path, park)
                self._remark(os.path.dirname(path))

    def _bury(self, path: str, park: bool) -> None:
        real = self.real(path)
        status = os.lstat(real)
        is_folder = stat.S_ISDIR(status.st_mode)
        for name in os.listdir(real) if is_folder else []:
            self._bury(f"{path}/{name}", park)
        self._marked_folders.pop(path, None)
        entry = self._by_inode.pop(status.st_ino, None)
        if entry and not is_folder and not entry.flags & NODE:
            code = errno.ENOENT if path.startswith("/proc/") else errno.ENODEV
            _mark(real, REMOVED, code)
        if park:
            os.rename(real, f"{self._root}/graveyard/{next(self._graves)}")
        else:
            (os.rmdir if is_folder else os.unlink)(real)

    def _ensure(self, folder: str) -> None:
        real = self.real(f"{folder}/")
        if not os.path.isdir(real):
            above = os.path.dirname(folder)
            if folder not in ("/", "/proc/self"):
                self._ensure(above)
            os.mkdir(real)
            os.chmod(real, 0o755)
            self._remark(above)

    def _remark(self, folder: str) -> None:
        if entry := self._marked_folders.get(folder):
            _mark(self.real(folder), entry.flags, entry.argument)

    def _put(self, entry: Entry, text: bytes, mode: int) -> None:
        folder, real = os.path.dirname(entry.path), self.real(entry.path)
        with self._lock:
            self._ensure(folder)
            with contextlib.suppress(FileNotFoundError):
                os.chmod(real, mode | stat.S_IWUSR)
            fd = os.open(real, os.O_WRONLY | os.O_CREAT)
            try:
                os.fchmod(fd, mode)
                status = os.fstat(fd)
                if os.write(fd, text) < status.st_size:
                    os.ftruncate(fd, len(text))
            finally:
                os.close(fd)
            self._by_inode[status.st_ino] = entry
            _mark(real, entry.flags, entry.argument)
            self._remark(folder)

    def _open(self, call: Call) -> None:
        inode, fd, flags = call.args[:3]
        entry = self._by_inode.get(inode)
        path = entry.path if entry else os.fsdecode(call.data)
        self._activity.record(call, "open", path)
        if entry and flags & os.O_ACCMODE and not entry.flags & NODE:
            raise fail(errno.EACCES)
        if entry and entry.guard:
            entry.guard(call, fd)

    def _read(self, call: Call) -> bytes:
        inode = call.args[0]
        if inode in self._by_inode:
            self._activity.record(call, "read", self._by_inode[inode].path)
        # It may have been removed while the read was blocked.
        entry = self._by_inode.get(inode)
        if entry is None:
            raise fail(errno.ENODEV)
        if entry.wakes:
            entry.wakes.wake(f"read {entry.path}")
        self._caller = call
        return _encode(entry.content() if callable(entry.content) else entry.content)
