"""PCI functions in sysfs: GPUs, the bridges above them, and virtual functions."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from .gpu import Gpu

if TYPE_CHECKING:
    from .machine import Machine

BUS = "/sys/bus/pci"
INTEL = 0x8086
VGA, BRIDGE = 0x030000, 0x060400
ROOT_PORT_ID = 0x460D
MODULES = {"pcieport": "pcieportdrv"}  # where they are not named after the driver


class Pci:
    def __init__(self, machine: Machine) -> None:
        self._tree = machine.tree
        self._uevents = machine.uevents
        self._identities: dict[str, dict[str, str]] = {}
        self._next_root_port = 0
        self._tree.mkdir(f"{BUS}/devices")

    def add_function(self, path: str, vendor: int, device: int, kind: int) -> None:
        address = os.path.basename(path)
        self._identities[path] = {
            "PCI_CLASS": f"{kind:X}",
            "PCI_ID": f"{vendor:04X}:{device:04X}",
            "PCI_SUBSYS_ID": f"{vendor:04X}:1020",
            "PCI_SLOT_NAME": address,
        }
        self._tree.files(
            path,
            {
                "vendor": f"{vendor:#06x}",
                "device": f"{device:#06x}",
                "subsystem_vendor": f"{vendor:#06x}",
                "subsystem_device": "0x1020",
                "revision": "0x08",
                "class": f"{kind:#08x}",
                "numa_node": -1,
                "enable": 1,
                "remove": b"",
            },
        )
        self._write_uevent(path, {})
        self._tree.link(f"{path}/subsystem", BUS)
        self._tree.link(f"{BUS}/devices/{address}", path)
        self._uevents.send("add", path, "pci", 0, **self._identities[path])

    def remove_function(self, path: str) -> None:
        self.set_driver(path, None)
        self._tree.remove(f"{BUS}/devices/{os.path.basename(path)}")
        self._tree.remove(path)
        self._uevents.send("remove", path, "pci", 0, **self._identities.pop(path))

    def set_driver(self, path: str, driver: str | None) -> None:
        address, identity = os.path.basename(path), self._identities[path]
        if self._tree.exists(f"{path}/driver"):
            old = os.path.basename(os.readlink(self._tree.real(f"{path}/driver")))
            self._tree.remove(f"{BUS}/drivers/{old}/{address}")
            self._tree.remove(f"{path}/driver")
            self._write_uevent(path, {})
            self._uevents.send("unbind", path, "pci", 0, **identity)
        if driver:
            folder = f"{BUS}/drivers/{driver}"
            if not self._tree.exists(folder):
                self._tree.files(folder, dict.fromkeys(("bind", "unbind"), b""))
                module = f"/sys/module/{MODULES.get(driver, driver)}"
                self._tree.mkdir(module)
                self._tree.link(f"{folder}/module", module)
            self._tree.link(f"{folder}/{address}", path)
            self._tree.link(f"{path}/driver", folder)
            self._write_uevent(path, {"DRIVER": driver})
            self._uevents.send("bind", path, "pci", 0, DRIVER=driver, **identity)

    def add_gpu(self, gpu: Gpu) -> None:
        if not gpu.pci_path:
            self._place(gpu)
        path, pm = gpu.pci_path, gpu.pm
        self.add_function(path, INTEL, gpu.device_id, gpu.spec.get("class", VGA))
        self._tree.files(
            path,
            {
                "power/control": lambda: pm.control,
                "power/runtime_status": lambda: pm.status,
                "power/runtime_usage": lambda: len(pm.holds) + (pm.control == "on"),
                "power/runtime_suspended_time": lambda: pm.suspended_ns // 10**6,
                "power/runtime_active_time": lambda: pm.active_ns // 10**6,
                "power/autosuspend_delay_ms": lambda: round(pm.delay * 1000),
                "power_state": lambda: "D3hot" if pm.suspended else "D0",
            },
        )
        header = INTEL.to_bytes(2, "little") + gpu.device_id.to_bytes(2, "little")
        self._tree.file(f"{path}/config", header.ljust(64, b"\0"), wakes=pm)
        if gpu.total_vfs:
            self._tree.file(f"{path}/sriov_totalvfs", gpu.total_vfs)
            self._tree.file(f"{path}/sriov_numvfs", lambda: len(gpu.vfs))
        if gpu.physfn:
            self._tree.remove(f"{path}/remove")
            self._tree.link(f"{path}/physfn", gpu.physfn.pci_path)
            self._tree.link(self._virtfn(gpu), path)

    def remove_gpu(self, gpu: Gpu) -> None:
        if gpu.physfn:
            self._tree.remove(self._virtfn(gpu))
        self.remove_function(gpu.pci_path)

    @staticmethod
    def _virtfn(vf: Gpu) -> str:
        assert vf.physfn
        return f"{vf.physfn.pci_path}/virtfn{vf.physfn.vfs.index(vf)}"

    def _place(self, gpu: Gpu) -> None:
        """Builds the root port and the card's own switch above a discrete GPU."""
        if gpu.physfn:
            gpu.pci_path = f"{os.path.dirname(gpu.physfn.pci_path)}/{gpu.address}"
            return
        domain, bus, _ = gpu.address.split(":")
        chain: list[tuple[str, int]] = []
        if int(bus, 16):
            slot, function = divmod(self._next_root_port, 8)
            self._next_root_port += 1
            chain.append((f"00:{6 + slot:02x}.{function}", ROOT_PORT_ID))
        if gpu.spec.get("switch"):
            upstream, downstream = gpu.spec["switch"]
            chain.append((f"{int(bus, 16) - 2:02x}:00.0", upstream))
            chain.append((f"{int(bus, 16) - 1:02x}:01.0", downstream))
        path = f"/sys/devices/pci{domain}:00"
        self._tree.file(f"{path}/uevent", b"")
        for address, device in chain:
            path = f"{path}/{domain}:{address}"
            self.add_function(path, INTEL, device, BRIDGE)
            self.set_driver(path, "pcieport")
            gpu.bridges.insert(0, path)
        gpu.pci_path = f"{path}/{gpu.address}"

    def _write_uevent(self, path: str, first: dict[str, str]) -> None:
        keys = {**first, **self._identities[path]}
        self._tree.file(f"{path}/uevent", "\n".join(map("=".join, keys.items())))
