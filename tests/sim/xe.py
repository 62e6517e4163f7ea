"""What xe adds to a bound GPU: tile and GT folders, and the PMU."""

from __future__ import annotations

import errno
from collections.abc import Callable
from functools import partial

from . import crashes
from .gpu import ENGINE_PREFIXES, THROTTLE_REASONS, Engine, Gpu, Gt, to_ticks
from .perf import Ending, Source
from .server import fail
from .tree import Content

C6, ACTIVE_TICKS, TOTAL_TICKS, ACTUAL, REQUESTED = range(1, 6)
EVENTS = {
    C6: ("gt-c6-residency", "ms"),
    ACTIVE_TICKS: ("engine-active-ticks", None),
    TOTAL_TICKS: ("engine-total-ticks", None),
    ACTUAL: ("gt-actual-frequency", "MHz"),
    REQUESTED: ("gt-requested-frequency", "MHz"),
}
FIELDS = {
    "event": (0, 11),
    "engine_instance": (12, 19),
    "engine_class": (20, 27),
    "function": (44, 59),
    "gt": (60, 63),
}
COMPUTE = ENGINE_PREFIXES.index("ccs")


def gt_path(gpu: Gpu, gt: Gt) -> str:
    return f"{gpu.pci_path}/tile{gt.tile}/gt{gt.id}"


def bind(gpu: Gpu) -> None:
    tree = gpu.machine.tree
    for gt in gpu.gts:
        for class_id in {engine.class_id for engine in gt.engines}:
            tree.mkdir(f"{gt_path(gpu, gt)}/engines/{ENGINE_PREFIXES[class_id]}")
        if not gpu.is_vf:
            _add_gt_files(gpu, gt)
    if not gpu.is_vf and gpu.machine.kernel.at_least(6, 15):
        if gpu.spec.get("pmu", True):
            _register_pmu(gpu)


def unbind(gpu: Gpu) -> None:
    for tile in range(gpu.tiles):
        gpu.machine.tree.remove(f"{gpu.pci_path}/tile{tile}")
    revoked = gpu.machine.kernel.at_least(6, 16)
    if gpu.pmu:
        gpu.machine.perf.unregister(
            gpu.pmu, Ending.REVOKED if revoked else Ending.FROZEN
        )


def set_ccs_mode(gpu: Gpu, count: int) -> None:
    """As an administrator does: gives each GT that has any `count` compute engines."""
    with gpu.machine.lock:
        if gpu.machine.drm.open_files(gpu):
            raise fail(errno.EBUSY)
        for gt in gpu.gts:
            compute = [engine for engine in gt.engines if engine.class_id == COMPUTE]
            if compute[count:]:
                gpu.machine.crashes += crashes.at_fewer_engines(gpu)
            for engine in compute[count:]:
                gt.engines.remove(engine)
                gpu.engines.remove(engine)
            for _ in range(len(compute), count if compute else 0):
                gpu.add_engine(gt, COMPUTE)


def _add_gt_files(gpu: Gpu, gt: Gt) -> None:
    tree, clock, kernel = gpu.machine.tree, gpu.machine.clock, gpu.machine.kernel
    forced_awake_ns = -1

    def awake() -> bool:
        return bool(gt.awake_share) or forced_awake_ns == clock.now_ns

    def requested() -> int:
        nonlocal forced_awake_ns
        forced_awake_ns = clock.now_ns
        return gt.requested_mhz

    def compute_count() -> int:
        return sum(engine.class_id == COMPUTE for engine in gt.engines)

    def from_guc(mhz: Callable[[], int]) -> int:
        if gpu.resetting:
            raise fail(errno.EAGAIN)
        return mhz()

    waking: dict[str, Content] = {
        "freq0/act_freq": lambda: gt.actual_mhz if awake() else 0,
        "freq0/cur_freq": requested,
        "freq0/min_freq": partial(from_guc, lambda: gt.rpn_mhz),
        "freq0/max_freq": partial(from_guc, lambda: gt.max_mhz),
        "freq0/rpe_freq": gt.rpn_mhz,
        "freq0/throttle/status": lambda: int(bool(gt.throttle)),
        "gtidle/name": f"gt{gt.id}-{'mc' if gt.media else 'rc'}",
        "gtidle/idle_status": lambda: "gt-c0" if awake() else "gt-c6",
        "gtidle/idle_residency_ms": lambda: gt.idle_ns // 10**6,
    }
    for reason in gpu.spec.get("throttle_reasons", THROTTLE_REASONS):
        waking[f"freq0/throttle/reason_{reason}"] = partial(gt.throttled_by, reason)
    if kernel.at_least(6, 14):
        waking["freq0/rpa_freq"] = gt.rp0_mhz
    if kernel.at_least(6, 19):
        waking["freq0/throttle/reasons"] = lambda: " ".join(
            sorted(gt.throttle) or ["none"]
        )
    folder = gt_path(gpu, gt)
    tree.files(folder, waking, wakes=gpu.pm)
    if compute_count() and gpu.spec.get("compute_slices", compute_count()) > 1:
        tree.file(f"{folder}/ccs_mode", compute_count)
    tree.files(
        folder,
        {"freq0/rp0_freq": gt.rp0_mhz, "freq0/rpn_freq": gt.rpn_mhz},
        wakes=None if kernel.at_least(7, 2) else gpu.pm,
    )


def _supported(gpu: Gpu) -> list[int]:
    events = [C6]
    if gpu.guc_interface >= (1, 14, 1):
        events += [ACTIVE_TICKS, TOTAL_TICKS]
    if gpu.machine.kernel.at_least(6, 16):
        events += [ACTUAL, REQUESTED]
    return events


def _active_ticks(gpu: Gpu, engine: Engine, function: int) -> int:
    if not gpu.vfs:
        return to_ticks(engine.busy_ns)
    return to_ticks(engine.function_busy_ns[function] * (function <= len(gpu.vfs)))


def _total_ticks(gpu: Gpu, function: int) -> int:
    if gpu.vfs and function > len(gpu.vfs):
        return 0
    share = gpu.function_shares.get(function, 1.0) if gpu.vfs else 1.0
    return to_ticks(round(gpu.machine.clock.now_ns * share))


def _value(gpu: Gpu, gt: Gt, fields: dict[str, int]) -> Callable[[], int]:
    event, function = fields["event"], fields["function"]
    wanted = fields["engine_class"], fields["engine_instance"]
    if event in (ACTIVE_TICKS, TOTAL_TICKS):
        found = [e for e in gt.engines if (e.class_id, e.gt_instance) == wanted]
        functions = gpu.total_vfs if gpu.machine.kernel.at_least(6, 16) else 0
        if not found or function > functions:
            raise fail(errno.ENOENT)
        if event == ACTIVE_TICKS:
            return partial(_active_ticks, gpu, found[0], function)
        return partial(_total_ticks, gpu, function)
    if function or any(wanted):
        raise fail(errno.ENOENT)
    if event == C6:
        return lambda: gt.idle_ns // 10**6
    return (lambda: gt.spot_mhz) if event == ACTUAL else (lambda: gt.requested_mhz)


def _source(gpu: Gpu, config: int) -> Source:
    fields = {
        name: config >> low & (1 << high - low + 1) - 1
        for name, (low, high) in FIELDS.items()
    }
    gt = next((gt for gt in gpu.gts if gt.id == fields["gt"]), None)
    if gt is None or fields["event"] not in _supported(gpu):
        raise fail(errno.ENOENT)
    value = _value(gpu, gt, fields)
    forcewake = int(fields["event"] != C6)
    if forcewake and gpu.wedged:
        raise fail(errno.EINVAL)

    def release() -> None:
        held.forcewake -= forcewake
        hold.release()

    held, hold = gt, gpu.pm.hold(f"perf event {config:#x}")
    held.forcewake += forcewake
    return Source(value, fields["event"] in (ACTUAL, REQUESTED), release)


def _register_pmu(gpu: Gpu) -> None:
    files = {f"format/{name}": "config:%d-%d" % bits for name, bits in FIELDS.items()}
    if not gpu.machine.kernel.at_least(6, 16):
        del files["format/function"]
    for event in _supported(gpu):
        name, unit = EVENTS[event]
        files[f"events/{name}"] = f"event={event:#04x}"
        if unit:
            files[f"events/{name}.unit"] = unit
    gpu.pmu = f"xe_{gpu.address.replace(':', '_')}"
    gpu.machine.perf.register(gpu.pmu, files, partial(_source, gpu))
