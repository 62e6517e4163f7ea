"""A job that hangs, and a reset that fails."""

from guest.cards import A770, B580, N100, SINGLES, on
from guest.collectd import Collectd
from guest.marks import runs_on
from pytest import approx


@runs_on(SINGLES)
def test_a_hang_is_counted_and_load_is_right_afterwards(guest):
    gpu = guest.gpu
    with Collectd(guest) as d:
        assert d.first_value(gpu, "count/errors-resets") == 0
        gpu.hang().wait()
        d.wait_for_notification(gpu, "reset", "WARNING")
        gpu.load("render", 40)
        assert d.mean_load(gpu, "render") == approx(40, abs=2)
        last = d.until(gpu, lambda r: "count/errors-resets" in r)
    assert last["count/errors-resets"] == 1
    assert last["gauge/fault-wedged"] == 0


@runs_on([*on(A770, "6.12", "newest"), *on(B580, "6.12", "newest")], core=False)
def test_hangs_are_counted_while_a_dump_is_there_and_the_process_is_named(guest):
    gpu = guest.gpu
    with Collectd(guest) as d:
        d.first_value(gpu, "count/errors-resets")
        for _ in range(3):
            gpu.hang().wait()
        last = d.measure(gpu, "count/errors-resets", intervals=1)[-1]
    assert last["count/errors-resets"] == 3
    assert d.logged("reset", "in gpu-load")


@runs_on(SINGLES)
def test_a_wedged_gpu_is_reported(guest):
    gpu = guest.gpu
    guest.change(f"{gpu.path}/power/control", "on")
    with Collectd(guest) as d:
        assert d.first_value(gpu, "gauge/fault-wedged") == 0
        gpu.wedge()
        last = d.measure(gpu, "gauge/fault-wedged", intervals=2)[-1]
    assert last["gauge/fault-wedged"] == 1
    assert d.notifications(gpu).count(("wedged", "FAILURE")) == 1


@runs_on(
    [*on(N100, "6.1"), *on(A770, "6.12", "newest"), *on(B580, "newest")], core=False
)
def test_a_wedge_from_before_the_start_is_reported_and_nothing_is_held(guest):
    gpu = guest.gpu
    gpu.wedge()
    with Collectd(guest) as d:
        readings = d.in_a_row(gpu, 4, lambda r: "gauge/fault-wedged" in r)
        assert "[perf_event]" not in d.held()
    assert [reading["gauge/fault-wedged"] for reading in readings] == [1] * 4
    status, report = guest.attempt("intel-gpu-metrics doctor")
    assert status == 1 and "wedged" in report


@runs_on(on(B580, "newest"), core=False)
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
        assert d.first_value(gpu, "gauge/fault-survivability") == 0
        gpu.enter_survivability()
        d.until(gpu, lambda r: r.get("gauge/fault-survivability") == 1)
    assert d.notifications(gpu).count(("survivability", "FAILURE")) == 1
