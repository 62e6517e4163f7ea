"""Work that comes in bursts, as transcoding and inference do, and long jobs."""

from typing import NamedTuple

import pytest
from guest.cards import A770, B580, METEOR_LAKE, N100, SINGLES, WITH_PMU, on
from guest.collectd import PARANOID, Collectd, as_user
from guest.marks import runs_on
from pytest import approx

INTERVAL, SECONDS, POINTS = 10, 60, 3
BUSY, TOTAL = "percent/busy-video", "duration/busy_total-video"
GUC_I915 = [*on(N100, "6.12", "newest"), *on(A770, "6.12")]


class Work(NamedTuple):
    period_ms: int
    percent: int = 30

    def __str__(self):
        return f"{self.percent}%_of_{self.period_ms}ms"

    @property
    def jobs(self):
        return round(SECONDS * 1000 / self.period_ms)

    @property
    def job_seconds(self):
        return self.period_ms / 1000 * self.percent / 100


def run(guest, d, work):
    """On a GPU that was idle. Returns the readings that the work spans, and a later one.

    Without a PMU, what a client did after the last read is lost when it ends."""
    gpu = guest.gpu
    d.until(gpu, lambda r: r.get(BUSY) == 0)
    stay_s = 0 if guest.setup in WITH_PMU else 2 * INTERVAL
    start = guest.now()
    load = gpu.load(
        "video", work.percent, period_ms=work.period_ms, jobs=work.jobs, stay_s=stay_s
    )
    load.wait()
    end = guest.now() - stay_s
    after = d.in_a_row(gpu, 2)[-1]
    during = [r for r in d.readings(gpu, start + INTERVAL + 2) if r.time < end - 1]
    if len(during) < 3:
        raise RuntimeError("reads are missing")
    print(
        [round(r[BUSY], 1) if BUSY in r else None for r in d.readings(gpu)],
        after.get(TOTAL),
    )
    return during, after


def expect_load(gpu, work, readings, series=lambda reading: reading):
    """One burst at an interval's edge may be on either side of it."""
    allowed = POINTS + 100 * work.job_seconds * (1 - work.percent / 100) / INTERVAL
    delays = gpu.delays()
    for reading in readings:
        if delays.are_small(reading.time - INTERVAL, reading.time):
            percent = series(reading).get(BUSY, -100) * gpu.card.engines["video"]
            assert percent == approx(work.percent, abs=allowed)


def expect_all_to_be_right(guest, work):
    with Collectd(guest, interval=INTERVAL) as d:
        during, after = run(guest, d, work)
    expect_load(guest.gpu, work, during)
    assert after[TOTAL] == approx(work.jobs * work.job_seconds, rel=0.02)
    assert after[BUSY] == approx(0, abs=0.1)
    assert d.logged("stands still") == []


@runs_on([setup for setup in SINGLES if setup.card.has_guc], core=False)
@pytest.mark.parametrize("work", [Work(30), Work(3000)], ids=str)
def test_each_interval_and_the_total_are_right(guest, work):
    expect_all_to_be_right(guest, work)


@runs_on(
    [*on(N100, "6.1", "newest"), *on(METEOR_LAKE, "6.12"), *on(B580, "6.12", "newest")],
    core=False,
)
@pytest.mark.parametrize("work", [Work(300), Work(7000), Work(5000, 90)], ids=str)
def test_so_they_are_for_other_rhythms(guest, work):
    expect_all_to_be_right(guest, work)


@runs_on([setup for setup in SINGLES if not setup.card.has_guc], core=False)
@pytest.mark.parametrize("work", [Work(30), Work(3000)], ids=str)
def test_without_guc_they_are_what_the_driver_has_timed(guest, work):
    """The driver times jobs by their interrupts, which take long under emulation."""
    gpu = guest.gpu
    with Collectd(guest, interval=INTERVAL) as d:
        perf = guest.start("perf stat -a -x ';' -e i915/vcs0-busy/ --log-fd 1 -I 1000")
        during, after = run(guest, d, work)
    timed_s = sum(int(line.split(";")[1]) for line in perf.output.splitlines()) / 1e9
    # The first interval comes from the client, whose time lacks that delay.
    assert 0.98 * work.jobs * work.job_seconds <= after[TOTAL] <= 1.02 * timed_s
    assert after[TOTAL] >= (1 - INTERVAL / SECONDS) * timed_s
    if work.period_ms >= 1000:
        expect_load(gpu, work, during)


@runs_on([*GUC_I915, *on(B580, "newest")], core=False)
@pytest.mark.parametrize("work", [Work(300), Work(3000)], ids=str)
def test_without_clients_the_total_is_right_and_doubt_is_a_gap(guest, work):
    gpu = guest.gpu
    guest.change(PARANOID, 2)
    with Collectd(
        guest, "UnguardedEvents true", interval=INTERVAL, wrapper=as_user("perfmon")
    ) as d:
        during, after = run(guest, d, work)
    expect_load(gpu, work, [reading for reading in during if BUSY in reading])
    assert BUSY in during[-1] and after[BUSY] == approx(0, abs=0.1)
    # Only events that keep xe awake can count, so they open once work is seen.
    missed_s = INTERVAL * work.percent / 100 + work.job_seconds
    missed_s *= gpu.card.driver == "xe"
    worked_s = work.jobs * work.job_seconds
    assert 0.98 * worked_s - missed_s <= after[TOTAL] <= 1.02 * worked_s


@runs_on(GUC_I915, core=False)
def test_a_client_that_works_in_bursts_has_the_right_load(guest):
    work = Work(3000)
    with Collectd(guest, 'ClientsBy "process"', interval=INTERVAL) as d:
        during, after = run(guest, d, work)
    expect_load(guest.gpu, work, during, lambda reading: reading.process("gpu_load"))
    assert after[TOTAL] == approx(work.jobs * work.job_seconds, rel=0.02)


@runs_on(on(N100, "6.1"), core=False)
def test_a_restart_amid_bursts_gives_no_wrong_load(guest):
    """On this kernel, closing the events can make a counter leap."""
    gpu, work = guest.gpu, Work(300)
    gpu.load("video", work.percent, period_ms=work.period_ms)
    for _ in range(3):
        with Collectd(guest, interval=INTERVAL) as d:
            d.in_a_row(gpu, 2, lambda reading: BUSY in reading)
        expect_load(gpu, work, [r for r in d.readings(gpu) if BUSY in r])


@runs_on(SINGLES, core=False)
def test_the_first_interval_of_a_job_that_outlasts_it_is_not_wrong(guest):
    gpu = guest.gpu
    with Collectd(guest, interval=1) as d:
        d.in_a_row(gpu, 8, lambda r: r.get(BUSY) == 0)
        gpu.load("video", 100, period_ms=4000, jobs=1, stay_s=10)
        end = guest.now()
        after = d.in_a_row(gpu, 3)[-1]
    during = [r for r in d.readings(gpu, end - 2.8) if r.time < end - 0.8]
    full = approx(100 / gpu.card.engines["video"], abs=POINTS)
    assert during and all(r[BUSY] == full for r in during if BUSY in r)
    assert after[TOTAL] == approx(4, abs=0.08)


@runs_on(on(B580, "6.12", "newest"), core=False)
def test_a_load_that_residency_cannot_show_is_seen(guest):
    gpu = guest.gpu
    guest.change(f"{gpu.path}/power/control", "on")
    with Collectd(guest, interval=5) as d:
        guest.start(f"/job/gpu-load {gpu.node} 0 2 1000 2 500")
        readings = d.measure(gpu, "percent/busy-render", intervals=4)
    assert readings[-1]["percent/busy-render"] == approx(0.4, abs=0.15)
