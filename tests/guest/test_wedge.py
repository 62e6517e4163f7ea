"""A job that hangs, and a reset that fails."""

from guest.cards import B580, SINGLES, on
from guest.collectd import Collectd
from guest.marks import known_fault, runs_on
from pytest import approx

SILENT = [s for s in SINGLES if s.card.driver == "i915" and s.kernel != "newest"]


@runs_on(SINGLES)
def test_a_hang_is_counted_and_load_is_right_afterwards(guest):
    gpu = guest.gpu
    with Collectd(guest) as d:
        assert d.until(gpu, bool)["count/errors-resets"] == 0
        gpu.hang().wait()
        d.wait_for_notification(gpu, "reset", "WARNING")
        gpu.load("render", 40)
        assert d.mean_load(gpu, "render") == approx(40, abs=2)
        last = d.until(gpu, lambda r: "count/errors-resets" in r)
    assert last["count/errors-resets"] == 1
    assert last["gauge/fault-wedged"] == 0


@runs_on(
    SINGLES,
    fails_on=SILENT,
    because="i915 announces no wedge before Linux 6.15, and the plugin does not ask",
)
def test_a_wedged_gpu_is_reported(guest):
    gpu = guest.gpu
    guest.change(f"{gpu.path}/power/control", "on")
    with Collectd(guest) as d:
        assert d.until(gpu, bool)["gauge/fault-wedged"] == 0
        gpu.wedge()
        last = d.measure(gpu, "gauge/fault-wedged", intervals=2)[-1]
    assert last["gauge/fault-wedged"] == 1
    assert d.notifications(gpu).count(("wedged", "FAILURE")) == 1


@known_fault(on(B580, "newest"), "sysfs of a wedged xe fails and recovers by turns")
def test_a_wedged_xe_is_logged_once(guest):
    gpu = guest.gpu
    with Collectd(guest, interval=1) as d:
        gpu.load("render", 40)
        d.until(gpu, lambda r: r.get("percent/busy-render"))
        gpu.wedge()
        readings = d.measure(gpu, "gauge/up-sysfs", intervals=20)
    assert len({reading["gauge/up-sysfs"] for reading in readings}) == 1
    assert d.logged("sysfs", "working again") == []


@runs_on(on(B580, "newest"), core=False)
def test_survivability_mode_is_reported(guest):
    gpu = guest.gpu
    with Collectd(guest) as d:
        assert d.until(gpu, bool)["gauge/fault-survivability"] == 0
        gpu.enter_survivability()
        d.until(gpu, lambda r: r.get("gauge/fault-survivability") == 1)
    assert d.notifications(gpu).count(("survivability", "FAILURE")) == 1
