"""DRM devices: their numbers, sysfs folders and nodes, and who has them open."""

from __future__ import annotations

import errno
import itertools
import struct
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from .descriptors import OpenFile
from .gpu import Gpu
from .power import Hold
from .server import Call, fail
from .tree import Guard

if TYPE_CHECKING:
    from .machine import Machine

CLASS = "/sys/class/drm"
MAJOR = 226
OPEN_AWAKE_NS = 1_000_000  # for which opening a card on i915 unparks its GT
POLL_PERIOD_S, PROBE_S = 10, 0.04  # of connectors
VERSION = struct.Struct("@iiiNPNPNP")
IOCTL_VERSION = 0xC0006400 | VERSION.size << 16
IOCTL_I915_THROTTLE = 0x6458

# Gets the address of the argument; raises an OSError to fail.
Ioctl = Callable[[Gpu, Call, int], None]


def _version(gpu: Gpu, call: Call, address: int) -> None:
    fields = list(VERSION.unpack(call.peek(address, VERSION.size)))
    fields[:3] = (1, 6, 0) if gpu.driver == "i915" else (1, 1, 0)
    for index, text in ((3, gpu.driver), (5, "0"), (7, "Intel Graphics")):
        if fields[index + 1]:
            call.poke(fields[index + 1], text.encode()[: fields[index]])
        fields[index] = len(text)
    call.poke(address, VERSION.pack(*fields))


def _throttle(gpu: Gpu, call: Call, address: int) -> None:
    if gpu.wedged:
        raise fail(errno.EIO)


class DrmFile(OpenFile):
    def __init__(self, gpu: Gpu, name: str) -> None:
        self.gpu = gpu
        self.name = name
        self.unplugged = False

    def ioctl(self, call: Call, request: int, argument: int) -> None:
        gpu, machine = self.gpu, self.gpu.machine
        machine.activity.record(call, "ioctl", f"{gpu.address}/{request:#x}")
        if self.unplugged:
            raise fail(errno.ENODEV)
        if gpu.driver == "xe":
            if gpu.wedged:
                raise fail(errno.ECANCELED)
            gpu.pm.wake(f"ioctl {request:#x}")
        handler = machine.drm.ioctls[gpu.driver].get(request)
        if handler is None:
            raise fail(errno.EINVAL)
        handler(gpu, call, argument)

    def close(self) -> None:
        if self.gpu.driver == "xe" and not self.unplugged:
            self.gpu.pm.wake(f"close {self.name}")
        self.gpu.machine.drm.note_close(self.gpu)


class Drm:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._tree = machine.tree
        self._nodes: dict[str, dict[str, int]] = {}  # by PCI path, then name
        # By driver, then request.
        self.ioctls: dict[str, dict[int, Ioctl]] = {
            driver: {IOCTL_VERSION: _version} for driver in ("i915", "xe")
        }
        self.ioctls["i915"][IOCTL_I915_THROTTLE] = _throttle
        # Each of these could have made the opener DRM master.
        self.card_opens: list[str] = []
        # Paths of nodes that are refused, and the errno: EPERM for a device cgroup.
        self.withheld: dict[str, int] = {}
        # The GPUs with a console, and how often a program's close has restored it.
        self.console_restores: dict[Gpu, int] = {}
        machine.server.handle("access", lambda c: self._permit(c.data.decode(), c))
        self._tree.file(f"{CLASS}/version", "drm 1.1.0 20060810")

    def open_files(self, gpu: Gpu) -> list[DrmFile]:
        files = [f for f in self._machine.descriptors if isinstance(f, DrmFile)]
        return [file for file in files if file.gpu is gpu and not file.unplugged]

    def register(self, gpu: Gpu, card: int | None, render: int | None) -> None:
        gpu.card, gpu.render = self.add_nodes(
            gpu.pci_path, card, render, lambda name: partial(self._open, gpu, name)
        )

    def unregister(self, gpu: Gpu) -> None:
        for file in self.open_files(gpu):
            file.unplugged = True
        self.remove_nodes(gpu.pci_path)
        gpu.card = gpu.render = None

    def add_nodes(
        self,
        pci_path: str,
        card: int | None,
        render: int | None,
        guard_for: Callable[[str], Guard],
    ) -> tuple[int, int]:
        """Numbers that are not given are the lowest free ones."""
        card = self._free_minor(0) if card is None else card
        render = self._free_minor(128) if render is None else render
        self._nodes[pci_path] = {f"card{card}": card, f"renderD{render}": render}
        for name, minor in self._nodes[pci_path].items():
            folder, keys = f"{pci_path}/drm/{name}", self._keys(name, minor)
            self._tree.file(f"{folder}/dev", f"{MAJOR}:{minor}")
            self._add_class_device(folder, pci_path, keys)
            self._tree.link(f"/sys/dev/char/{MAJOR}:{minor}", folder)
            self._tree.node(f"/dev/dri/{name}", minor, guard_for(f"/dev/dri/{name}"))
            self._machine.uevents.send("add", folder, "drm", 0, **keys)
        folder = f"{pci_path}/drm/card{card}"
        connector = f"{folder}/card{card}-DP-1"
        self._add_class_device(connector, folder, {"DEVTYPE": "drm_connector"})
        self._tree.files(connector, {"enabled": "disabled", "dpms": "Off"})
        self._tree.file(f"{folder}/power/runtime_status", "unsupported")
        return card, render

    def add_console(self, gpu: Gpu) -> None:
        """A text console, whose screen is blanked."""
        self._tree.mkdir(f"{gpu.pci_path}/graphics/fb0")
        self.console_restores[gpu] = 0

    def note_close(self, gpu: Gpu) -> None:
        """The last close of any node restores the console's mode, which lights it."""
        if gpu not in self.console_restores or self.open_files(gpu):
            return
        if not any(client.gpu is gpu for client in self._machine.processes.clients):
            self.console_restores[gpu] += 1

    def poll_connectors(self, gpu: Gpu, probe_s: float = PROBE_S) -> None:
        """A GPU with outputs and no lit display is resumed to probe them."""
        clock, sleeps = self._machine.clock, itertools.count()
        latest = -1

        def probe(sleep: int) -> None:
            if sleep == latest and gpu.pm.suspended:
                clock.after(probe_s, gpu.pm.hold("a poll", counted=False).release)

        def follow() -> None:
            nonlocal latest
            if gpu.pm.suspended:
                latest = next(sleeps)
                clock.after(POLL_PERIOD_S, partial(probe, latest))

        gpu.pm.on_change.append(follow)
        follow()

    def light_display(self, gpu: Gpu) -> Hold:
        connector = f"{gpu.card_path}/card{gpu.card}-DP-1"
        self._tree.files(connector, {"enabled": "enabled", "dpms": "On"})
        gpu.vblanks_per_second = 60
        return gpu.pm.hold("a display", counted=False)

    def remove_nodes(self, pci_path: str) -> None:
        for name, minor in self._nodes.pop(pci_path, {}).items():
            for path in (
                f"{CLASS}/{name}",
                f"{CLASS}/{name}-DP-1",
                f"/sys/dev/char/{MAJOR}:{minor}",
                f"/dev/dri/{name}",
            ):
                self._tree.remove(path)
            folder, keys = f"{pci_path}/drm/{name}", self._keys(name, minor)
            self._machine.uevents.send("remove", folder, "drm", 0, **keys)
        self._tree.remove(f"{pci_path}/drm")

    @staticmethod
    def _keys(name: str, minor: int) -> dict[str, object]:
        return dict(
            MAJOR=MAJOR, MINOR=minor, DEVNAME=f"dri/{name}", DEVTYPE="drm_minor"
        )

    def _add_class_device(
        self, folder: str, parent: str, keys: dict[str, object]
    ) -> None:
        lines = (f"{key}={value}" for key, value in keys.items())
        self._tree.file(f"{folder}/uevent", "\n".join(lines))
        self._tree.link(f"{folder}/device", parent)
        self._tree.link(f"{folder}/subsystem", CLASS)
        self._tree.link(f"{CLASS}/{folder.rpartition('/')[2]}", folder)

    def _free_minor(self, first: int) -> int:
        used = {minor for nodes in self._nodes.values() for minor in nodes.values()}
        minors = itertools.chain(range(first, first + 64), itertools.count(192))
        return next(minor for minor in minors if minor not in used)

    def _permit(self, name: str, call: Call) -> None:
        if name in self.withheld:
            raise fail(self.withheld[name])
        if not self._machine.kernel.in_render_group:
            self._machine.kernel.root_only(call, -1)

    def _open(self, gpu: Gpu, name: str, call: Call, fd: int) -> None:
        self._permit(name, call)
        if self._machine.level_zero[gpu].node_refused:
            raise fail(errno.EACCES)
        if name.startswith("/dev/dri/card"):
            self.card_opens.append(name)
        if gpu.driver == "i915" and (gpu.discrete or len(gpu.gts) > 1):
            gpu.pm.wake(f"open {name}")
        if gpu.driver == "i915" and gpu.discrete:
            gpu.gts[0].awake_ns += 0 if gpu.gts[0].awake_share else OPEN_AWAKE_NS
        self._machine.descriptors.add(call, fd, DrmFile(gpu, name))
