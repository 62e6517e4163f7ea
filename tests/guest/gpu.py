"""One GPU of a guest: the work that a test gives it, and what can befall it."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from sim.gpu import CLASSES

from .cards import Card
from .delays import Delays

if TYPE_CHECKING:
    from .machine import Guest, Process

PIN_OFFSET = 0xF00  # in configuration space; see model/pci.c
LIMIT_REASONS_REGISTER, GUC_STATUS_REGISTER = 0x1381A8, 0xC000
THROTTLE_BITS = {"thermal": 1 << 1, "pl1": 1 << 10}
GUC_CRASHED = 0x7001
BOOT_STATUS_REGISTER, BOOT_FAILED = 0x138320, 7 << 1
FOREVER = 10**6
REBIND = ("unbind", "bind")
T = TypeVar("T")


class Gpu:
    def __init__(self, guest: Guest, card: Card, address: str) -> None:
        self.guest = guest
        self.card = card
        self.address = address
        self.instance = address.replace(":", "_").replace(".", "_")
        self.path = f"/sys/bus/pci/devices/{address}"
        self._driver_path = f"/sys/bus/pci/drivers/{card.driver}"
        self._loads: list[Process] = []
        self.find_nodes()

    def load(
        self,
        engine_class: str,
        percent: int,
        *,
        name: str = "gpu-load",
        held_mib: int = 2,
        period_ms: int = 0,
        jobs: int = FOREVER,
        stay_s: int = 0,
        start: Callable[[str], Process] | None = None,
    ) -> Process:
        """Starts a process of that name, which keeps one engine of the class busy.
        `start` can run it elsewhere, as in a container: it gets gpu-load's arguments.
        """
        period_ms = period_ms or self.card.steady_period_ms
        job_ms, rest = divmod(period_ms * percent, 100)
        if rest:
            raise ValueError(f"{percent} % of {period_ms} ms is no whole number")
        numbers = (
            f"{CLASSES.index(engine_class)} {held_mib} {jobs} {job_ms} {period_ms}"
        )
        arguments = f"{self.node} {numbers} {stay_s}"
        process = start(arguments) if start else self._start_as(name, arguments)
        self.guest.wait_for(lambda: process.output or not process.running, name)
        if not process.output:
            raise RuntimeError(process.errors)
        self._loads.append(process)
        self.guest.undo.callback(self._loads.remove, process)
        return process

    def delays(self) -> Delays:
        return Delays("".join(load.output for load in self._loads))

    def run_on_schedule(self, measure: Callable[[], T], seconds: float) -> T:
        """Repeats a program that measures the last `seconds` before it ends, until
        the loads were on schedule at both ends of that span."""
        for _ in range(10):
            result, end = measure(), self.guest.now()
            if self.delays().are_small(end - seconds, end, unsure_seconds=0.5):
                return result
        raise TimeoutError("the host is too busy to keep the load on schedule")

    def hang(self, name: str = "gpu-load") -> Process:
        """Submits a job of 40 s that does not yield, and that the driver must end."""
        dumps = f"{self.path}/devcoredump/data {self.path}/drm/card*/error"
        clear = f"for dump in {dumps}; do [ ! -e $dump ] || echo 1 >$dump; done"
        self.guest.undo.callback(self.guest.run, clear)
        return self._start_as(name, f"{self.node} 0 2 1 40000 0")

    def throttle(self, *reasons: str) -> None:
        self._pin(LIMIT_REASONS_REGISTER, sum(THROTTLE_BITS[r] for r in reasons))
        self.guest.undo.callback(self._pin, 0, 0)

    def wedge(self) -> None:
        """Makes a reset fail: xe's firmware crashes, and i915 may not reset at all."""
        self.guest.restorable = False
        if self.card.driver == "xe":
            self.guest.may_warn_in |= {"xe_guc_start", "xe_uc_gucrc_disable"}
            self._pin(GUC_STATUS_REGISTER, GUC_CRASHED)
        else:
            self.guest.run(f"echo 0 >{self._debugfs}/i915_params/reset")
        self.reset()
        self.guest.wait_for(self._is_wedged, "the driver to give up")

    def enter_survivability(self) -> None:
        """Rebinds xe to a card whose firmware says that it could not boot."""
        self.unbind()
        self._pin(BOOT_STATUS_REGISTER, BOOT_FAILED)
        self.guest.run(f"echo {self.address} >{self._driver_path}/bind")

    def set_ccs_mode(self, engines: int) -> bool:
        """Whether xe agreed to offer that many compute engines."""
        self.guest.restorable = False
        return not self.guest.attempt(
            f"echo {engines} >{self.path}/tile0/gt0/ccs_mode"
        )[0]

    def reset(self) -> None:
        if self.card.driver == "xe":
            # Older kernels take a read of this file as the order.
            file = f"{self._debugfs}/gt0/force_reset"
            self.guest.run(f"echo 1 >{file} || cat {file}")
        else:
            self.guest.run(f"echo 0xffffffff >{self._debugfs}/i915_wedged")

    def unbind(self) -> None:
        self.guest.restorable = False
        self.guest.run(f"echo {self.address} >{self._driver_path}/unbind")

    def write_timed(self, file: str, value: object, then: str = "") -> float:
        """Returns the seconds for which the open of the file was held up."""
        self.guest.restorable = False
        times = self.guest.run(
            f"""read before idle </proc/uptime; exec 3>{file}
            read after idle </proc/uptime; echo {value} >&3; exec 3>&-
            {then}
            echo $before $after"""
        )
        before, after = map(float, times.split())
        return after - before

    def rebind(self) -> float:
        """Binds again at once, which reuses the freed memory. Returns the wait."""
        unbind, bind = (f"{self._driver_path}/{file}" for file in REBIND)
        waited = self.write_timed(unbind, self.address, f"echo {self.address} >{bind}")
        self.find_nodes()
        return waited

    def under_release(self, script: str) -> None:
        """In the script, `rebind` unbinds the driver and binds it again at once."""
        self.guest.restorable = False
        steps = (f"echo {self.address} >{self._driver_path}/{f}" for f in REBIND)
        file = self.guest.put(f"rebind() {{ {'; '.join(steps)}; }}\n{script}")
        self.guest.run(f"intel-gpu-metrics release -d {self.address} -- sh -e {file}")
        self.find_nodes()

    def bind(self) -> None:
        self.guest.run(f"echo {self.address} >{self._driver_path}/bind")
        self.find_nodes()

    def allow_sleep(self) -> None:
        """i915 leaves runtime suspend off on cards."""
        self.guest.change(f"{self.path}/power/control", "auto")

    def wait_until_suspended(self, seconds: float = 0) -> None:
        self.guest.wait_for(lambda: self.suspended, "runtime suspend", seconds)

    @property
    def suspended(self) -> bool:
        return self.guest.read(f"{self.path}/power/runtime_status") == "suspended"

    @property
    def active_ms(self) -> int:
        """Time out of runtime suspend. Reading it does not wake the GPU."""
        return int(self.guest.read(f"{self.path}/power/runtime_active_time"))

    def _start_as(self, name: str, arguments: str) -> Process:
        self.guest.run(f"ln -sf /job/gpu-load /tmp/{name}")
        return self.guest.start(f"/tmp/{name} {arguments}")

    def _is_wedged(self) -> bool:
        if self.card.driver == "xe":
            return "as wedged" in self.guest.kernel_log
        return self.guest.read(f"{self._debugfs}/i915_wedged") == "1"

    def _pin(self, register: int, value: int) -> None:
        data = "".join(f"\\{byte:03o}" for byte in struct.pack("<II", register, value))
        self.guest.run(
            f"printf '{data}' | dd of={self.path}/config bs=8 seek={PIN_OFFSET // 8}"
            " iflag=fullblock conv=notrunc"
        )

    def find_nodes(self) -> None:
        names = self.guest.run(f"ls {self.path}/drm").split()
        (self.card_name,) = (name for name in names if name.startswith("card"))
        (render,) = (name for name in names if name.startswith("render"))
        self.node = f"/dev/dri/{render}"
        self._debugfs = f"/sys/kernel/debug/dri/{self.card_name.removeprefix('card')}"
        self.guest.settle_nodes(f"/dev/dri/{self.card_name}", self.node)
