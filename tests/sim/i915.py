"""What i915 adds to a bound GPU: GT and engine folders, and the PMU.

`gpu.backport` selects Intel's out-of-tree driver.
"""

from __future__ import annotations

import errno
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from .clock import SECOND
from .gpu import THROTTLE_REASONS, Engine, Gpu, Gt, to_ticks
from .perf import Ending, Source
from .server import fail
from .tree import Content

OTHER = 0x100000
GT_SHIFT, FUNCTION_SHIFT = 60, 44
FUNCTION_MASK = 0xFFFF << FUNCTION_SHIFT
BUSY_TICKS, TOTAL_TICKS, FIRST_ERROR = 8, OTHER + 0xB, OTHER + 0x1000
# The keys of Gt.errors.
RAS_ERRORS = (
    "correctable-l3-sng",
    "correctable-guc",
    "correctable-eu-grf",
    "fatal-l3-double",
    "fatal-guc",
    "fatal-eu-grf",
)
ENGINE_GROUPS = {
    "render": ("render", "compute"),
    "copy": ("copy",),
    "media": ("video", "video_enhance"),
    "any-engine": ("render", "compute", "copy", "video", "video_enhance"),
}


class PmuEvent(NamedTuple):
    name: str
    config: int
    unit: str | None
    total: Callable[[], int]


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
        tree.file(f"{card}/prelim_uapi_version", "2.0")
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


def _clocks(gt: Gt) -> dict[str, Callable[[], int]]:
    return {
        "act": lambda: gt.spot_mhz,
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
    clocks = _clocks(gt)
    tree.files(folder, {f"rps_{name}_freq_mhz": f for name, f in clocks.items()})
    tree.files(folder, {"id": gt.id, "punit_req_freq_mhz": clocks["cur"]})
    waking: dict[str, Content] = {"rc6_residency_ms": partial(_rc6_ms, gt)}
    if gpu.spec.get("throttle_files", True):
        waking["throttle_reason_status"] = lambda: int(bool(gt.throttle))
        for reason in THROTTLE_REASONS:
            waking[f"throttle_reason_{reason}"] = partial(gt.throttled_by, reason)
    tree.files(folder, waking, wakes=gpu.pm)


def _add_card_files(gpu: Gpu) -> None:
    def over_gts(name: str) -> int:
        return (min if name == "min" else max)(_clocks(gt)[name]() for gt in gpu.gts)

    tree, card = gpu.machine.tree, gpu.card_path
    for name in _clocks(gpu.gts[0]):
        tree.file(f"{card}/gt_{name}_freq_mhz", partial(over_gts, name))
    rc6 = f"{card}/power/rc6_residency_ms"
    tree.file(rc6, lambda: min(map(_rc6_ms, gpu.gts)), wakes=gpu.pm)


def _engine_config(engine: Engine) -> int:
    return engine.class_id << 12 | engine.instance << 4


def _engine_events(gpu: Gpu, engine: Engine) -> Iterator[PmuEvent]:
    name, config = engine.name, _engine_config(engine)
    if not (gpu.backport and gpu.total_vfs):
        yield PmuEvent(f"{name}-busy", config, "ns", lambda: engine.busy_ns)
    yield PmuEvent(f"{name}-wait", config | 1, "ns", lambda: engine.wait_ns)
    yield PmuEvent(f"{name}-sema", config | 2, "ns", lambda: engine.sema_ns)
    if gpu.backport:
        yield PmuEvent(
            f"{name}-busy-ticks",
            config | BUSY_TICKS,
            None,
            lambda: to_ticks(engine.busy_ns),
        )


def _gt_events(gpu: Gpu, gt: Gt) -> Iterator[PmuEvent]:
    def event(name: str, n: int, unit: str | None, f: Callable[[], int]) -> PmuEvent:
        return PmuEvent(name + suffix, gt.id << GT_SHIFT | OTHER + n, unit, f)

    def group_ns(classes: tuple[str, ...]) -> int:
        return max(
            (e.busy_ns for e in gt.engines if e.class_name in classes), default=0
        )

    suffix = f"-gt{gt.id}" if len(gpu.gts) > 1 else ""
    yield event("actual-frequency", 0, "M", lambda: gt.actual_mhz_ns // SECOND)
    yield event("requested-frequency", 1, "M", lambda: gt.requested_mhz_ns // SECOND)
    if gpu.spec.get("rc6", True):
        yield event("rc6-residency", 3, "ns", lambda: gt.idle_ns)
    # Upstream answers with gt0's time for every GT.
    awake = gt if gpu.backport else gpu.gts[0]
    yield event("software-gt-awake-time", 4, "ns", lambda: awake.awake_ns)
    if not gpu.backport:
        return
    for index, (group, classes) in enumerate(ENGINE_GROUPS.items()):
        yield event(f"{group}-group-busy", 7 + index, "ns", partial(group_ns, classes))
    clock = gpu.machine.clock
    yield event("total-active-ticks", 0xB, None, lambda: to_ticks(clock.now_ns))
    for index, error in enumerate(RAS_ERRORS):
        config = gt.id << GT_SHIFT | FIRST_ERROR + index
        total = partial(gt.errors.__getitem__, error)
        yield PmuEvent(f"error{suffix}--{error}", config, None, total)


def _events(gpu: Gpu) -> Iterator[PmuEvent]:
    for gt in gpu.gts:
        yield from _gt_events(gpu, gt)
    yield PmuEvent("interrupts", OTHER + 2, None, lambda: round(gpu.interrupts))
    if gpu.backport:
        yield PmuEvent("engine-reset-count", OTHER + 5, None, lambda: gpu.resets)
    for engine in gpu.engines:
        yield from _engine_events(gpu, engine)


def _function_source(gpu: Gpu, config: int, function: int) -> Source:
    if function <= gpu.total_vfs:
        for engine in gpu.engines:
            if config == _engine_config(engine) | BUSY_TICKS:
                return Source(lambda: to_ticks(engine.function_busy_ns[function]))
        if config in [gt.id << GT_SHIFT | TOTAL_TICKS for gt in gpu.gts]:
            return Source(lambda: to_ticks(gpu.machine.clock.now_ns))
    raise fail(errno.ENOENT)


def _register_pmu(gpu: Gpu) -> None:
    def source(config: int) -> Source:
        if config in totals:
            return Source(totals[config])
        if gpu.backport and config & FUNCTION_MASK:
            function = ((config & FUNCTION_MASK) >> FUNCTION_SHIFT) - 1
            return _function_source(gpu, config & ~FUNCTION_MASK, function)
        well_formed = config < OTHER and config & 0xF <= 2 or config == OTHER + 3
        raise fail(errno.ENODEV if well_formed else errno.ENOENT)

    files = {"format/i915_eventid": "config:0-20"}
    totals = {}
    for event in _events(gpu):
        totals[event.config] = event.total
        files[f"events/{event.name}"] = f"config={event.config:#x}"
        if event.unit:
            files[f"events/{event.name}.unit"] = event.unit
    by_type = gpu.machine.kernel.at_least(6, 14) and not gpu.backport
    plain = not gpu.discrete if by_type else gpu.address == "0000:00:02.0"
    gpu.pmu = "i915" if plain else f"i915_{gpu.address.replace(':', '_')}"
    gpu.machine.perf.register(gpu.pmu, files, source)
