"""Hangs, wedged devices and survivability mode, and the traces that they leave."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .gpu import Gpu
from .power import Hold

if TYPE_CHECKING:
    from .machine import Machine

NO_ERROR_STATE = "No error state collected"
ERROR_STATE = "GPU HANG: ecode 12:1:85dffffb, in ffmpeg [4242]\n" + "  0000\n" * 2000
DEVCOREDUMP_SECONDS = 3600


def _log_of_hang(gpu: Gpu, full_reset: bool, process: str) -> list[str]:
    if gpu.driver == "xe":
        job = "seqno=4294967169, lrc_seqno=4294967169, guc_id=2, flags=0x0"
        return [
            "GT0: Engine reset: engine_class=rcs, logical_mask: 0x1, guc_id=2",
            f"GT0: Timedout job: {job} in {process} [4242]",
            *["GT0: reset started", "GT0: reset done"] * full_reset,
        ]
    return [
        f"GPU HANG: ecode 12:1:85dffffb, in {process} [4242]",
        *["GT0: Resetting chip for stopped heartbeat on rcs0"] * full_reset,
        f"{process}[4242] context reset due to GPU hang",
    ]


class Health:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._tree = machine.tree
        self._dumps = 0
        self._kept_awake: dict[Gpu, Hold] = {}
        self._dump_of: dict[Gpu, str] = {}
        machine.on_bind.append(self.clear_dump)
        machine.on_unbind.append(self._unbind)

    def hang(self, gpu: Gpu, full_reset: bool = False, process: str = "ffmpeg") -> None:
        """Only the first hang leaves a dump, and only i915's full reset uevents."""
        with self._machine.lock:
            self._machine.reset(gpu)
            for line in _log_of_hang(gpu, full_reset, process):
                self._machine.kernel_log.write(line, gpu)
            if not full_reset:
                gpu.gts[0].errors["engine_reset"] += 1
            if gpu.driver == "i915":
                self._set_error_state(gpu, ERROR_STATE)
            elif gpu not in self._dump_of:
                self._add_devcoredump(gpu)
            if full_reset and gpu.driver == "i915":
                self._announce(gpu, ERROR=1)
                self._announce(gpu, RESET=1)
                self._announce(gpu, ERROR=0)

    def clear_dump(self, gpu: Gpu) -> None:
        if gpu.driver == "i915":
            self._set_error_state(gpu, NO_ERROR_STATE)
        elif gpu in self._dump_of:
            self._tree.remove(f"{gpu.pci_path}/devcoredump")
            self._tree.remove(self._dump_of.pop(gpu))

    def wedge(self, gpu: Gpu, remedy: str = "rebind,bus-reset") -> None:
        with self._machine.lock:
            gpu.idle()
            gpu.wedged = True
            if gpu.driver == "xe" and gpu not in self._kept_awake:
                self._kept_awake[gpu] = gpu.pm.hold("wedged", counted=False)
            if gpu.backport:
                self._announce(gpu, RESET_FAILED=1, RESET_UNIT="gt", RESET_ID=0)
            elif self._machine.kernel.at_least(6, 15):
                self._announce(gpu, WEDGED=remedy)

    def enter_survivability(self, gpu: Gpu, mode: str) -> None:
        """In the mode "Boot" xe is bound without a DRM card; the other is "Runtime"."""
        machine = self._machine
        with machine.lock:
            if mode == "Boot":
                machine.unbind(gpu, then="xe")
                gpu.pm.control = "on"
            else:
                self.wedge(gpu, "vendor-specific")
            path = f"{gpu.pci_path}/survivability_mode"
            self._tree.file(path, mode, guard=machine.kernel.root_only)

    def flash_firmware(self, gpu: Gpu) -> None:
        """Ends survivability mode, with the rebind that this takes."""
        with self._machine.lock:
            self._machine.unbind(gpu)
            self._tree.remove(f"{gpu.pci_path}/survivability_mode")
            gpu.pm.control = "auto"
            self._machine.bind(gpu)

    def _announce(self, gpu: Gpu, **keys: object) -> None:
        self._machine.uevents.send("change", gpu.card_path, "drm", 0, **keys)

    def _set_error_state(self, gpu: Gpu, text: str) -> None:
        guard = self._machine.kernel.root_only
        content = gpu.forbidding_rc6(lambda: text)
        self._tree.file(f"{gpu.card_path}/error", content, guard=guard)

    def _add_devcoredump(self, gpu: Gpu) -> None:
        def expire() -> None:
            if self._dump_of.get(gpu) == folder:
                self.clear_dump(gpu)

        self._dumps += 1
        folder = f"/sys/devices/virtual/devcoredump/devcd{self._dumps}"
        self._dump_of[gpu] = folder
        self._tree.file(f"{folder}/data", "**** Xe Device Coredump ****")
        self._tree.link(f"{gpu.pci_path}/devcoredump", folder)
        self._machine.clock.after(DEVCOREDUMP_SECONDS, expire)

    def _unbind(self, gpu: Gpu) -> None:
        if gpu in self._kept_awake:
            self._kept_awake.pop(gpu).release()
        self.clear_dump(gpu)
        self._tree.remove(f"{gpu.pci_path}/survivability_mode")
