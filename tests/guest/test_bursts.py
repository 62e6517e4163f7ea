"""Work that comes in bursts, as transcoding and inference do."""

from guest.cards import A770, B580, N100, TIGER_LAKE, on
from guest.collectd import Collectd
from guest.marks import runs_on

INTERVAL, PERIOD_MS, PERCENT, JOBS = 10, 3000, 30, 20
WORK_SECONDS = JOBS * PERIOD_MS / 1000 * PERCENT / 100
# An interval holds three or four bursts of 0.9 s, and may be 3 points off.
LOWEST, HIGHEST = 27 - 3, 36 + 3
GUC_I915 = [*on(N100, "6.12", "newest"), *on(A770, "6.12")]


def run_bursts(d, gpu):
    """The readings during the work, and one after it."""
    load = gpu.load("video", PERCENT, period_ms=PERIOD_MS, jobs=JOBS)
    start = gpu.guest.now()
    load.wait()
    end = gpu.guest.now()
    after = d.in_a_row(gpu, 2)[-1]
    during = [r for r in d.readings(gpu, start + 2 * INTERVAL) if r.time < end - 3]
    if len(during) < 3:
        raise RuntimeError("reads are missing")
    return during, after


def expect_bursts(gpu, loads):
    engines = gpu.card.engines["video"]
    percents = [series.get("percent/busy-video") for series in loads]
    assert all(p and LOWEST <= p * engines <= HIGHEST for p in percents), percents


@runs_on(
    [*GUC_I915, *on(TIGER_LAKE, "6.12"), *on(B580, "newest")],
    core=False,
    fails_on=GUC_I915,
    because="i915 with GuC brings busy time up to date only while the GT is awake",
)
def test_work_in_bursts_is_right_in_each_interval_and_in_total(guest):
    gpu = guest.gpu
    with Collectd(guest, interval=INTERVAL) as d:
        during, after = run_bursts(d, gpu)
    expect_bursts(gpu, during)
    assert d.logged("stands still") == []
    assert after["percent/busy-video"] == 0
    # The manual allows xe two intervals to notice that work has begun.
    missed_seconds = 2 * INTERVAL * PERCENT / 100 if gpu.card.driver == "xe" else 0
    total = after["duration/busy_total-video"]
    assert 0.98 * WORK_SECONDS - missed_seconds <= total <= 1.02 * WORK_SECONDS


@runs_on(GUC_I915, core=False)
def test_a_client_that_works_in_bursts_has_the_right_load(guest):
    with Collectd(guest, 'ClientsBy "process"', interval=INTERVAL) as d:
        during, _ = run_bursts(d, guest.gpu)
    expect_bursts(guest.gpu, [reading.process("gpu_load") for reading in during])
