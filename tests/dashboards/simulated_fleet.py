"""Three hosts with two minutes of known history, in stepped time."""

from __future__ import annotations

from collections.abc import Callable

from harness import Collectd
from sim import Machine
from sim.clock import SECOND

GIB = 2**30
INTERVAL = 10
STEPS = 12
STEPS_BEFORE_TROUBLE = 4
# One name has a dot, which Graphite and regexes treat specially, and one starts another.
MEDIA, INFER, SICK = "media-1.lab", "infer1", "infer10"
IGPU, FIRST, SECOND_CARD, THIRD = (
    f"0000_{n}_0" for n in ("00_02", "03_00", "13_00", "23_00")
)
CONFIG = 'ClientsBy "process" "user"\n'


def cards(*models: str, **last: str) -> list[dict[str, str]]:
    gpus = [{"model": m, "address": f"0000:{n}3:00.0"} for n, m in enumerate(models)]
    return [*gpus[:-1], {**gpus[-1], **last}]


def media() -> Machine:
    """An integrated GPU, a card that only has package power, and a card of two tiles."""
    m = Machine(gpus=["alder-lake", *cards("a770", "max-1550")])
    igpu, arc, tiled = m.gpus
    igpu.load(render=0.1)
    m.rapl.watts["gpu"] = 4
    m.processes.spawn("ffmpeg", uid=1000).open(arc, vram=GIB).load(video=0.4)
    arc.load(video=[0.2, 0.6])
    m.hwmon[arc].energy[""].watts = 60
    m.vram[arc][0].used = 2 * GIB
    tiled.load(compute=0.2, tile=0)
    tiled.load(compute=0.8, tile=1)
    m.hwmon[tiled].energy[""].watts = 300
    for region in m.vram[tiled]:
        region.used = 16 * GIB
    return m


def infer() -> Machine:
    """A card at work, one that sleeps, and one that is idle but held."""
    m = Machine(gpus=cards("b580", "b580", "b580", power_control="on"))
    busy, _, held = m.gpus
    python = m.processes.spawn("python3", uid=1001)
    python.open(busy, vram=5 * GIB, system=GIB).load(compute=0.8)
    python.open(held, vram=7 * GIB)
    m.processes.spawn("ffmpeg", uid=1001).open(busy, vram=GIB // 2).load(video=0.3)
    busy.gts[0].throttle.add("pl1")
    m.level_zero[busy].set(
        XVE_ACTIVE=62.5, GPU_MEMORY_BYTE_READ=4.5e11, XVE_INST_EXECUTED_FP32=2e9
    )
    for gpu, card_w, package_w, used in ((busy, 150, 110, 6), (held, 30, 20, 9)):
        m.hwmon[gpu].energy["card"].watts = card_w
        m.hwmon[gpu].energy["pkg"].watts = package_w
        m.vram[gpu][0].used = used * GIB
    m.hwmon[busy].celsius.update({2: 70, 3: 78})
    return m


def sick() -> Machine:
    m = Machine(gpus=cards("b580", "a770", "b580"))
    m.gpus[0].load(compute=0.9)
    m.gpus[0].gts[0].throttle.add("thermal")
    m.vram[m.gpus[0]][0].used = 12 * GIB - 2**20
    m.pcie[m.gpus[0]].width = 2
    m.vram[m.gpus[1]][0].used = 0  # what the kernel tells the unprivileged
    return m


def fall_ill(m: Machine) -> None:
    hung, wedged, gone = m.gpus
    m.health.hang(hung)
    m.pcie[hung].errors[hung.pci_path, "fatal"] += 3
    m.health.wedge(wedged)
    m.unplug(gone)


def run(writer: str, end: int, wait_for_stores: Callable[[], object]) -> None:
    """`end` is the time of the last read. Prometheus sees only what it scrapes, so
    `wait_for_stores` is called before the trouble starts."""
    streaming = '<GPU "0000:03:00.0">\nMetricGroup "VectorEngineProfile"\n</GPU>'
    for name, make in ((MEDIA, media), (INFER, infer), (SICK, sick)):
        with make() as m:
            m.clock.step_wall_clock(end - STEPS * INTERVAL - m.clock.wall_ns / SECOND)
            config = CONFIG + (streaming if name == INFER else "")
            extra = f'Hostname "{name}"\n{writer}'
            with Collectd(m, config, INTERVAL, extra=extra) as d:
                if name == INFER:
                    m.level_zero.wait_for_streams(1)
                for step in range(STEPS):
                    if name == INFER:
                        m.level_zero.advance(INTERVAL)
                    if name == SICK and step == STEPS_BEFORE_TROUBLE:
                        wait_for_stores()
                        fall_ill(m)
                    d.step()
