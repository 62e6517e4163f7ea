"""The plugin lets the GPU suspend, leaves it asleep, and sees it wake."""

from guest.cards import B580, ENGINE_WATTS, IDLE_WATTS, SINGLES, on
from guest.collectd import Collectd, average
from guest.marks import runs_on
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


@runs_on(on(B580, "6.12", "newest"), core=False)
def test_an_idle_client_keeps_its_vram_and_energy_goes_on(guest):
    gpu = guest.gpu
    # Memory is read before a suspend only if the interval is over three times the delay.
    with Collectd(guest, 'ClientsBy "process"', interval=4) as d:
        gpu.load("render", 40, name="pod", held_mib=1500, jobs=40, stay_s=600)
        before = d.until(gpu, lambda r: "power/package" in r)
        gpu.wait_until_suspended(60)
        asleep = d.in_a_row(gpu, 3, lambda r: r["percent/suspended"] == 100)[-1]
        assert asleep["memory/used-vram"] / 2**20 > 1500
        assert asleep["energy/package"] >= before["energy/package"]
        held = asleep.process("pod")["memory/resident-vram"]
        assert held / 2**20 == approx(1500, abs=4)
        gpu.load("render", 40)
        after = d.until(gpu, lambda r: "power/package" in r)
    most_watts = IDLE_WATTS + 0.4 * ENGINE_WATTS
    joules = after["energy/package"] - before["energy/package"]
    assert 0 < joules < most_watts * (after.time - before.time)


@runs_on(on(B580, "6.12"), core=False)
def test_xe_suspends_at_a_short_interval_though_it_leaks_forcewake(guest):
    gpu = guest.gpu
    gpu.wait_until_suspended()
    with Collectd(guest, interval=1) as d:
        gpu.load("render", 40, jobs=50).wait()
        guest.sleep(15)
        idle = d.in_a_row(gpu, 5)
        assert gpu.suspended
    assert [reading.get("percent/busy-render") for reading in idle] == [0] * 5


@runs_on(on(B580, "6.12"), core=False)
def test_light_work_that_wakes_xe_has_a_load_though_the_gt_never_rests(guest):
    """The leak begins with the work, so the GT is never seen awake and idle."""
    gpu = guest.gpu
    gpu.wait_until_suspended()
    with Collectd(guest, 'ClientsBy "process"') as d:
        gpu.load("compute", 20)
        readings = d.measure(gpu, "percent/busy-compute", intervals=5)
    assert average(readings, "percent/busy-compute") == approx(20, abs=2)
