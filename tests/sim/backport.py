"""What Intel's out-of-tree i915 has beyond the upstream one, for Max and Flex."""

from __future__ import annotations

import errno
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from .gpu import CLASSES, Engine, Gpu, Gt, to_ticks
from .i915_events import GT_SHIFT, OTHER, PmuEvent, engine_config, gt_event
from .perf import Source
from .server import fail

if TYPE_CHECKING:
    from .fdinfo import Client

FUNCTION_SHIFT = 44
FUNCTION_MASK = 0xFFFF << FUNCTION_SHIFT
BUSY_TICKS, ENGINE_TICKS, FIRST_ERROR = 8, 9, OTHER + 1000
# Some of the keys of Gt.errors, which are the names of files.
ERRORS = (
    "correctable_guc",
    "correctable_slm",
    "correctable_eu_grf",
    "fatal_guc",
    "fatal_slm",
    "fatal_eu_grf",
    "sgunit_correctable",
    "sgunit_nonfatal",
    "sgunit_fatal",
)
OTHER_COUNTS = ("engine_reset", "eu_attention", "driver_guc_communication")
ENGINE_GROUPS = {
    "render": ("render", "compute"),
    "copy": ("copy",),
    "media": ("video", "video_enhance"),
    "any-engine": CLASSES,
}


def add_files(gpu: Gpu) -> None:
    tree = gpu.machine.tree
    tree.file(f"{gpu.card_path}/prelim_uapi_version", "2.0")
    tree.mkdir(f"{gpu.card_path}/clients")
    for gt in [] if gpu.is_vf else gpu.gts:
        gt.errors.clear()
        counts = {
            name: gpu.forbidding_rc6(partial(gt.errors.__getitem__, name))
            for name in ERRORS + OTHER_COUNTS
        }
        tree.files(f"{gpu.card_path}/gt/gt{gt.id}/error_counter", counts)


def add_client(client: Client, pid: int, name: bytes) -> None:
    gpu = client.gpu
    client.folder = f"{gpu.card_path}/clients/{client.id}"
    present = {engine.class_id for engine in gpu.engines}
    memory = "total_device_memory_buffer_objects"
    gpu.machine.tree.files(
        client.folder,
        {
            "pid": lambda: (b"%d" if client.holders else b"<%d>") % pid,
            "name": lambda: name if client.holders else b"<%s>" % name,
            **{f"busy/{n}": partial(client.shown_ns, CLASSES[n]) for n in present},
            f"{memory}/created_bytes": lambda: 2 * client.vram,
            f"{memory}/imported_bytes": 0,
            f"{memory}/prelim_resident_created_bytes": lambda: client.vram,
            f"{memory}/prelim_resident_imported_bytes": 0,
        },
    )


def _counts_guests(gpu: Gpu) -> bool:
    return gpu.guc_interface >= (1, 14, 1)


def _cached_ticks(gpu: Gpu, gt: Gt) -> Callable[[], int]:
    """A timestamp that only a read of an unparked GT renews."""
    ticks = 0

    def read() -> int:
        nonlocal ticks
        if gt.awake_share or gpu.vfs:
            ticks = to_ticks(gpu.machine.clock.now_ns)
        return ticks

    return read


def _gt_events(gpu: Gpu, gt: Gt) -> Iterator[PmuEvent]:
    def group_ns(classes: tuple[str, ...]) -> int:
        return max(
            (e.busy_ns for e in gt.engines if e.class_name in classes), default=0
        )

    def error(name: str, config: int) -> PmuEvent:
        tile = f"-gt{gt.id}" if len(gpu.gts) > 1 else ""
        total = partial(gt.errors.__getitem__, name)
        name = f"error{tile}--{name.replace('_', '-')}"
        return PmuEvent(name, gt.id << GT_SHIFT | config, None, total)

    for index, (group, classes) in enumerate(ENGINE_GROUPS.items()):
        total = partial(group_ns, classes)
        yield gt_event(gpu, gt, f"{group}-group-busy", 7 + index, "ns", total)
    yield gt_event(gpu, gt, "total-active-ticks", 0xB, None, _cached_ticks(gpu, gt))
    yield error("engine_reset", OTHER + 5)
    for index, name in enumerate(ERRORS):
        yield error(name, FIRST_ERROR + index)


def _engine_events(
    gpu: Gpu, engine: Engine, busy_ns: Callable[[], int]
) -> Iterator[PmuEvent]:
    def busy_ticks() -> int:
        return to_ticks(busy_ns())

    def all_ticks() -> int:
        return to_ticks(gpu.machine.clock.now_ns)

    config = engine_config(engine)
    clock = all_ticks if _counts_guests(gpu) else _cached_ticks(gpu, engine.gt)
    yield PmuEvent(f"{engine.name}-busy-ticks", config | BUSY_TICKS, None, busy_ticks)
    yield PmuEvent(
        f"{engine.name}-total-active-ticks", config | ENGINE_TICKS, None, clock
    )


def events(gpu: Gpu, busy_ns: Callable[[Engine], int]) -> Iterator[PmuEvent]:
    for gt in gpu.gts:
        yield from _gt_events(gpu, gt)
    for engine in gpu.engines:
        yield from _engine_events(gpu, engine, partial(busy_ns, engine))


def function_source(gpu: Gpu, config: int) -> Source:
    """Older firmware gives the host all the work, and a guest not even a clock."""
    function = ((config & FUNCTION_MASK) >> FUNCTION_SHIFT) - 1
    config &= ~FUNCTION_MASK
    found = [e for e in gpu.engines if engine_config(e) == config & ~0xF]
    if function > gpu.total_vfs or not found:
        raise fail(errno.ENOENT)
    if function and not _counts_guests(gpu):
        return Source(lambda: 0)
    if config & 0xF == ENGINE_TICKS:
        return Source(lambda: to_ticks(gpu.machine.clock.now_ns))
    if not _counts_guests(gpu):
        return Source(lambda: to_ticks(found[0].busy_ns))
    return Source(lambda: to_ticks(found[0].function_busy_ns[function]))
