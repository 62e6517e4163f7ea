"""Load, power and clients under work of a known size."""

from typing import NamedTuple

import pytest
from guest import cards, peers
from guest.cards import (
    B580,
    DISCRETE,
    N100,
    PAIRS,
    SINGLES,
    WITH_PMU,
    on,
)
from guest.collectd import Collectd, average, on_schedule
from guest.marks import runs_on
from pytest import approx
from sim.gpu import CLASSES, ENGINE_PREFIXES

POINTS, POWER_SHARE = 2, 0.05
# Of one engine of each class, each from a process named after it.
PERCENT = {"render": 30, "copy": 10, "video": 60, "video_enhance": 20, "compute": 44}
HELD_MIB = 64
# With GuC, i915 accounts for a client's time from 6.5 on.
WITHOUT_CLIENT_TIMES = on(N100, "6.1")


class Steady(NamedTuple):
    readings: list
    complaints: list


def busy_by_class(card):
    return {name: PERCENT[name] / count for name, count in card.engines.items()}


def works(process):
    return lambda reading: reading.process(process).under("percent/")


@pytest.fixture
def steady(guest, measured={}):
    """One measurement for all the tests of a machine."""
    gpu = guest.gpu

    def has_clients(reading):
        loads = (works(name)(reading) for name in gpu.card.engines)
        is_whole = all(len(load) == len(gpu.card.engines) for load in loads)
        return is_whole or guest.setup in WITHOUT_CLIENT_TIMES

    if guest.setup not in measured:
        for name in gpu.card.engines:
            gpu.load(name, PERCENT[name], name=name, held_mib=HELD_MIB)
        with Collectd(guest, 'ClientsBy "process"\nReportByEngine true') as d:
            needed = [f"percent/busy-{name}" for name in gpu.card.engines]
            needed += ["percent/busiest-render"] if guest.setup in WITH_PMU else []
            needed += ["power/package"] if gpu.card.vram_gib else []
            readings = d.measure(gpu, *needed, intervals=8, also=has_clients)
            measured[guest.setup] = Steady(readings, d.logged("[error]"))
    return measured[guest.setup]


def by_class(readings, prefix):
    names = readings[-1].under(prefix)
    return {name: average(readings, prefix + name) for name in names}


@runs_on(SINGLES)
def test_each_class_has_the_load_that_was_set(setup, steady, record_property):
    busy = by_class(steady.readings, "percent/busy-")
    record_property("busy", busy)
    assert busy == approx(busy_by_class(setup.card), abs=POINTS)
    assert steady.complaints == []


@runs_on(SINGLES)
def test_busy_totals_rise_by_the_work_that_was_done(setup, steady):
    first, last = steady.readings[0], steady.readings[-1]
    for name in setup.card.engines:
        total = f"duration/busy_total-{name}"
        percent = 100 * (last[total] - first[total]) / (last.time - first.time)
        assert percent == approx(PERCENT[name], abs=POINTS), name


@runs_on(WITH_PMU)
def test_the_load_is_on_the_first_engine_of_each_class(setup, steady):
    prefixes = dict(zip(CLASSES, ENGINE_PREFIXES))
    expected = {
        f"{prefixes[name]}{instance}": 0 if instance else PERCENT[name]
        for name, count in setup.card.engines.items()
        for instance in range(count)
    }
    assert by_class(steady.readings, "percent/engine-") == approx(expected, abs=POINTS)
    assert by_class(steady.readings, "percent/busiest-") == approx(
        {name: PERCENT[name] for name in setup.card.engines}, abs=POINTS
    )


@runs_on(SINGLES)
def test_each_gt_has_its_clocks(setup, steady):
    gts = ["graphics", "media"] if setup.card.has_media_gt else ["graphics"]
    most_hz = setup.card.max_mhz * 10**6
    assert steady.readings[-1].under("frequency/max-") == dict.fromkeys(gts, most_hz)
    actual = by_class(steady.readings, "frequency/actual-")
    assert sorted(actual) == gts
    assert all(hz <= 1.02 * most_hz for hz in actual.values())
    # An engine of each GT works for 30 % of the time or more, at the top clock.
    # xe's events keep it awake in between, when the model has its lowest clock.
    if setup.card.driver == "i915":
        assert all(hz >= 0.28 * most_hz for hz in actual.values())


@runs_on(DISCRETE)
def test_power_and_energy_follow_from_the_load(setup, steady, record_property):
    busy_engines = sum(PERCENT[name] for name in setup.card.engines) / 100
    watts = {"package": cards.IDLE_WATTS + cards.ENGINE_WATTS * busy_engines}
    if setup.card == B580:
        watts["card"] = watts["package"] + cards.BOARD_WATTS
    first, last = steady.readings[0], steady.readings[-1]
    assert last.under("energy/").keys() == watts.keys()
    for domain, expected in watts.items():
        power = average(steady.readings, f"power/{domain}")
        record_property(domain, power)
        assert power == approx(expected, rel=POWER_SHARE)
        joules = last[f"energy/{domain}"] - first[f"energy/{domain}"]
        assert joules / (last.time - first.time) == approx(expected, rel=POWER_SHARE)


@runs_on([setup for setup in SINGLES if not setup.card.vram_gib])
def test_an_integrated_gpu_has_no_power_without_rapl(steady):
    assert [name for r in steady.readings for name in r.under("power/")] == []


@runs_on([setup for setup in SINGLES if setup not in WITHOUT_CLIENT_TIMES])
def test_each_client_has_its_own_load(setup, steady):
    for client, percent in busy_by_class(setup.card).items():
        for name in setup.card.engines:
            busy = average(steady.readings, f"percent/busy-{name}", process=client)
            assert busy == approx(percent if name == client else 0, abs=POINTS)


@runs_on(WITHOUT_CLIENT_TIMES)
def test_clients_have_no_load_where_the_kernel_keeps_none(steady):
    assert steady.readings[-1].process("video").under("percent/") == {}


@runs_on(SINGLES)
def test_each_client_has_the_memory_that_it_holds(guest, steady):
    resident = steady.readings[-1].process("video").under("memory/resident-")
    if guest.at_least(6, 8):
        region = "vram" if guest.gpu.card.vram_gib else "system"
        assert resident[region] / 2**20 == approx(HELD_MIB, abs=4)
    else:
        assert resident == {}


@runs_on(WITH_PMU)
def test_another_tool_reads_the_same_beside_the_plugin(guest):
    gpu, seconds = guest.gpu, 16
    gpu.load("render", 40)
    gpu.load("video", 70)
    expected = dict.fromkeys(gpu.card.engines, 0) | {"render": 40}
    expected["video"] = 70 / gpu.card.engines["video"]
    peer = peers.intel_gpu_top if gpu.card.driver == "i915" else peers.perf
    with Collectd(guest) as d:
        d.until(gpu, lambda r: r.get("percent/busy-video"))
        theirs = gpu.run_on_schedule(lambda: peer(gpu, seconds), seconds)
        during = d.readings(gpu, guest.now() - seconds)
    whole = [r for r in during if set(r.under("percent/busy-")) == set(expected)]
    assert len(whole) >= len(during) - 2  # xe's time awake changes as the peer starts
    ours = on_schedule(gpu, whole)
    assert theirs == approx(expected, abs=POINTS)
    assert by_class(ours, "percent/busy-") == approx(theirs, abs=POINTS)


@runs_on(DISCRETE, core=False)
def test_a_shared_cards_energy_is_split_by_use(guest):
    gpu = guest.gpu
    loads = gpu.load("render", 60, name="big"), gpu.load("copy", 20, name="small")
    with Collectd(guest, 'ClientsBy "process"\nAccounting true') as d:
        first, *_, last = d.measure(
            gpu, "power/package", "energy/unattributed", intervals=10, also=works("big")
        )[2:]
        for load in loads:
            load.send("STOP")
        settled = d.in_a_row(gpu, 4)[-1]
    whole = "energy/card" if "energy/card" in last else "energy/package"
    joules, seconds = last[whole] - first[whole], last.time - first.time

    def rise(name, series):
        return last.process(name)[series] - first.process(name)[series]

    for name, share in (("big", 0.6), ("small", 0.2)):
        assert rise(name, "duration/held") == approx(seconds, rel=0.02)
        assert rise(name, "duration/used") / seconds == approx(share, abs=0.03)
        assert rise(name, "energy/attributed") / joules == approx(share / 0.8, abs=0.04)
    # The joules of a job in flight wait for it, so the sum is exact only at rest.
    parts = sum(settled.process(n)["energy/attributed"] for n in ("big", "small"))
    assert parts + settled["energy/unattributed"] == approx(settled[whole], rel=1e-6)


@runs_on(PAIRS)
def test_two_gpus_are_kept_apart(guest):
    integrated, card = guest.gpus
    integrated.load("video", 70, name="transcoder")
    card.load("render", 40, name="game")
    with Collectd(guest, 'ClientsBy "process"') as d:
        small = d.measure(integrated, "percent/busy-video", also=works("transcoder"))
        large = d.measure(
            card, "percent/busy-render", "power/package", also=works("game")
        )
    for gpu, readings, loads in (
        (integrated, small, {"video": 70}),
        (card, large, {"render": 40}),
    ):
        expected = dict.fromkeys(gpu.card.engines, 0) | loads
        assert by_class(readings, "percent/busy-") == approx(expected, abs=POINTS)
    assert average(small, "percent/busy-video", "transcoder") == approx(70, abs=POINTS)
    assert average(large, "percent/busy-render", "game") == approx(40, abs=POINTS)
    assert not small[-1].process("game") and not large[-1].process("transcoder")
    watts = cards.IDLE_WATTS + 0.4 * cards.ENGINE_WATTS
    assert average(large, "power/package") == approx(watts, rel=POWER_SHARE)
    assert not small[-1].under("power/")


@runs_on(s for s in SINGLES if s.kernel != "6.1")
def test_the_kernels_list_of_clients_spares_the_search(guest):
    guest.gpu.load("render", 40, name="game")
    with Collectd(guest, 'ClientsBy "process"') as d:
        d.until(guest.gpu, works("game"))
        guest.gpu.load("copy", 20, name="later")
        d.until(guest.gpu, works("later"))
        threads = guest.run("cat /proc/$(pidof collectd)/task/*/comm").split()
    assert "intel_gpu" in threads and "intel_gpu_proc" not in threads
