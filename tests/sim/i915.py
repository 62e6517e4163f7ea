"""What i915 adds to a bound GPU: GT and engine folders, and the PMU.

`gpu.backport` selects Intel's out-of-tree driver. Any other that has virtual
functions is the DKMS build of strongtz/i915-sriov-dkms, whose PMU counts only the
host's work.
"""

from __future__ import annotations

import errno
from collections.abc import Callable
from functools import partial

from . import backport, i915_events
from .gpu import THROTTLE_REASONS, Engine, Gpu, Gt
from .guc_busyness import GucBusyness
from .i915_events import OTHER
from .perf import Ending, Source
from .server import fail
from .tree import Content

SWING = "thermal_swing"  # of Max, and no part of the status


def bind(gpu: Gpu) -> None:
    tree, card = gpu.machine.tree, gpu.card_path
    for engine in gpu.engines:
        tree.files(
            f"{card}/engine/{engine.name}",
            {
                "name": engine.name,
                "class": engine.class_id,
                "instance": engine.instance,
            },
        )
    if gpu.backport:
        backport.add_files(gpu)
    if gpu.is_vf:
        return
    if gpu.backport or gpu.machine.kernel.at_least(5, 19):
        for gt in gpu.gts:
            _add_gt_folder(gpu, gt)
    _add_card_files(gpu)
    if gpu.spec.get("pmu", True):
        _register_pmu(gpu)


def unbind(gpu: Gpu) -> None:
    if gpu.backport:
        ending = Ending.CLOSED
    else:
        ending = Ending.REVOKED if gpu.machine.kernel.at_least(6, 16) else Ending.FROZEN
    if gpu.pmu:
        gpu.machine.perf.unregister(gpu.pmu, ending)


def _actual_mhz(gpu: Gpu, gt: Gt) -> int:
    """Before Linux 6.2 the read wakes the GT, if anything holds the device."""
    wakes = gpu.pm.holds and not (gpu.backport or gpu.machine.kernel.at_least(6, 2))
    return gt.spot_mhz or (gt.rpn_mhz if wakes else 0)


def _clocks(gpu: Gpu, gt: Gt) -> dict[str, Callable[[], int]]:
    return {
        "act": partial(_actual_mhz, gpu, gt),
        "cur": lambda: gt.requested_mhz if gt.awake_share else 0,
        "min": lambda: gt.rpn_mhz,
        "max": lambda: gt.max_mhz,
        "boost": lambda: gt.rp0_mhz,
        "RP0": lambda: gt.rp0_mhz,
        "RP1": lambda: gt.rpn_mhz,
        "RPn": lambda: gt.rpn_mhz,
    }


def _rc6_ms(gt: Gt) -> int:
    return gt.idle_ns // 10**6 % 2**32


def _add_gt_folder(gpu: Gpu, gt: Gt) -> None:
    tree, folder = gpu.machine.tree, f"{gpu.card_path}/gt/gt{gt.id}"
    clocks = {name: gpu.forbidding_rc6(f) for name, f in _clocks(gpu, gt).items()}
    tree.files(folder, {f"rps_{name}_freq_mhz": f for name, f in clocks.items()})
    tree.files(folder, {"id": gt.id, "punit_req_freq_mhz": clocks["cur"]})
    waking: dict[str, Content] = {"rc6_residency_ms": partial(_rc6_ms, gt)}
    if gpu.spec.get("throttle_files", True):
        waking["throttle_reason_status"] = lambda: int(bool(gt.throttle - {SWING}))
        for reason in [*THROTTLE_REASONS, *[SWING] * gpu.spec.get(SWING, False)]:
            waking[f"throttle_reason_{reason}"] = partial(gt.throttled_by, reason)
    tree.files(folder, waking, wakes=gpu.pm)


def _add_card_files(gpu: Gpu) -> None:
    def over_gts(name: str) -> int:
        return (min if name == "min" else max)(
            _clocks(gpu, gt)[name]() for gt in gpu.gts
        )

    tree, card = gpu.machine.tree, gpu.card_path
    for name in _clocks(gpu, gpu.gts[0]):
        tree.file(f"{card}/gt_{name}_freq_mhz", partial(over_gts, name))
    rc6 = f"{card}/power/rc6_residency_ms"
    tree.file(rc6, lambda: min(map(_rc6_ms, gpu.gts)), wakes=gpu.pm)


def _register_pmu(gpu: Gpu) -> None:
    def source(config: int) -> Source:
        if config in totals:
            return Source(totals[config])
        if gpu.backport and config & backport.FUNCTION_MASK:
            return backport.function_source(gpu, config)
        well_formed = config < OTHER and config & 0xF <= 2 or config == OTHER + 3
        raise fail(errno.ENODEV if well_formed else errno.ENOENT)

    def busy_ns(engine: Engine) -> int:
        if gpu.vfs and not gpu.backport:
            return engine.function_busy_ns[0]
        is_exact = not gpu.has_guc or gpu.vfs
        return engine.busy_ns if is_exact else lagging[engine.gt].busy_ns(engine)

    lagging = {gt: GucBusyness(gpu, gt) for gt in gpu.gts}
    events = list(i915_events.events(gpu, busy_ns))
    events += backport.events(gpu, busy_ns) if gpu.backport else []
    files = {"format/i915_eventid": "config:0-20"}
    totals = {}
    for event in events:
        totals[event.config] = event.total
        files[f"events/{event.name}"] = f"config={event.config:#x}"
        if event.unit:
            files[f"events/{event.name}.unit"] = event.unit
    by_type = gpu.machine.kernel.at_least(6, 14) and not gpu.backport
    plain = not gpu.discrete if by_type else gpu.address == "0000:00:02.0"
    gpu.pmu = "i915" if plain else f"i915_{gpu.address.replace(':', '_')}"
    gpu.machine.perf.register(gpu.pmu, files, source)
