"""The plugin lets the GPU suspend, leaves it asleep, and sees it wake."""

from guest.cards import B580, SINGLES, on
from guest.collectd import Collectd
from guest.marks import known_fault, runs_on
from pytest import approx


@runs_on(SINGLES)
def test_the_gpu_suspends_after_work_and_stays_asleep(guest):
    gpu = guest.gpu
    gpu.allow_sleep()
    with Collectd(guest, 'ClientsBy "process"') as d:
        load = gpu.load("render", 40)
        d.until(gpu, lambda r: r.get("percent/busy-render"))
        load.stop()
        gpu.wait_until_suspended(60)
        active_ms = gpu.active_ms
        asleep = d.measure(gpu, intervals=3)[1:]
        assert gpu.active_ms == active_ms
        for reading in asleep:
            assert reading["percent/suspended"] == approx(100, abs=2)
            assert reading["percent/held_awake"] == 0
            assert reading.under("percent/busy-") == dict.fromkeys(gpu.card.engines, 0)
            assert not reading.under("power/") and not reading.under("temperature/")

        gpu.load("render", 40)
        assert d.mean_load(gpu, "render") == approx(40, abs=2)
        assert d.readings(gpu)[-1]["percent/suspended"] == 0


@known_fault(on(B580, "6.12"), "a GT that is not in C6 is taken for one that works")
def test_xe_suspends_at_a_short_interval_though_it_leaks_forcewake(guest):
    gpu = guest.gpu
    gpu.wait_until_suspended()
    with Collectd(guest, interval=1) as d:
        gpu.load("render", 40, jobs=50).wait()
        guest.sleep(15)
        idle = d.in_a_row(gpu, 5)
        assert gpu.suspended
    assert [reading.get("percent/busy-render") for reading in idle] == [0] * 5
