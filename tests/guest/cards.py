"""The GPUs that the model poses as, and the machines that are made of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from sim.gpu import CLASSES

# What model/pcode.c and model/cards.c give every card.
IDLE_WATTS, ENGINE_WATTS, BOARD_WATTS, LIMIT_WATTS = 10, 50, 15, 190
PACKAGE_CELSIUS, VRAM_CELSIUS, FAN_RPM = 50, 56, 1200


@dataclass(frozen=True)
class Card:
    name: str  # also in model/cards.c, and of the simulator's model of it
    driver: str
    engine_counts: tuple[int, ...]  # by CLASSES, as the driver exposes them
    max_mhz: int
    vram_gib: int = 0
    has_media_gt: bool = False
    has_guc: bool = True  # the firmware schedules, and not the driver
    options: str = ""  # for the driver's module

    @property
    def engines(self) -> Mapping[str, int]:
        return {name: n for name, n in zip(CLASSES, self.engine_counts) if n}

    @property
    def steady_period_ms(self) -> int:
        """Without GuC, the driver times each job by its interrupts, which a busy
        host delays. Fewer jobs keep that error small."""
        return 250 if self.has_guc else 1000


# The security controller is not modelled, so nothing may wait for it. On Arc A
# it loads the HuC, and video work waits for that.
NO_GSC, NO_HUC = "gsc_firmware_path=", "huc_firmware_path="
TIGER_LAKE = Card("tiger-lake", "i915", (1, 1, 2, 1, 0), 1300, has_guc=False)
N100 = Card("n100", "i915", (1, 1, 1, 1, 0), 750)
A770 = Card("a770", "i915", (1, 1, 2, 2, 1), 2400, vram_gib=16, options=NO_HUC)
METEOR_LAKE = Card(
    "meteor-lake", "i915", (1, 1, 2, 1, 1), 2250, has_media_gt=True, options=NO_GSC
)
B580 = Card("b580", "xe", (1, 1, 2, 2, 1), 2850, vram_gib=12, has_media_gt=True)
LUNAR_LAKE = Card(
    "lunar-lake", "xe", (1, 1, 1, 1, 1), 1950, has_media_gt=True, options=NO_GSC
)
CARDS = {c.name: c for c in (TIGER_LAKE, N100, A770, METEOR_LAKE, B580, LUNAR_LAKE)}


@dataclass(frozen=True)
class Setup:
    """A machine: a kernel of images.SUITES, and its GPUs."""

    kernel: str
    cards: tuple[Card, ...]
    has_iommu: bool = False

    @property
    def card(self) -> Card:
        (card,) = self.cards
        return card

    def __str__(self) -> str:
        cards = "+".join(card.name for card in self.cards)
        return f"{cards}-{self.kernel}{'-iommu' * self.has_iommu}"


def on(card: Card, *kernels: str) -> list[Setup]:
    return [Setup(kernel, (card,)) for kernel in kernels]


# Each card on every kernel that knows it without force_probe.
SINGLES = [
    *on(TIGER_LAKE, "6.1", "6.12", "newest"),
    *on(N100, "6.1", "6.12", "newest"),
    *on(A770, "6.12", "newest"),
    *on(METEOR_LAKE, "6.12", "newest"),
    *on(B580, "6.12", "newest"),
    *on(LUNAR_LAKE, "6.12", "newest"),
]
DISCRETE = [setup for setup in SINGLES if setup.card.vram_gib]
# xe has no PMU before 6.15.
WITH_PMU = [s for s in SINGLES if s.card.driver == "i915" or s.kernel == "newest"]
PAIRS = [Setup("6.12", (N100, A770)), Setup("newest", (N100, B580))]
# What CI runs.
CORE = [*on(A770, "6.12"), *on(B580, "newest")]
