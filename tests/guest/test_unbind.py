"""The driver leaves a GPU and comes back, or changes it, under a running collectd."""

from guest.cards import B580, N100, PAIRS, SINGLES, on
from guest.collectd import Collectd
from guest.machine import KernelCrash
from guest.marks import known_fault, needs_metrics_libraries, runs_on
from pytest import approx

STREAM = 'MetricGroup "ComputeBasic"'


def rebind(d, gpu):
    """Nothing may run in the guest until the plugin has closed its events: older
    i915 has freed memory that they use, and a new process could be given it."""
    gone = d.notifications(gpu).count(("gone", "FAILURE"))
    gpu.unbind()
    gpu.guest.wait_for(
        lambda: d.notifications(gpu).count(("gone", "FAILURE")) > gone, "a notification"
    )
    gpu.bind()


def start_client_that_outlives_the_driver(d, gpu):
    """Its open file keeps the old device's memory from being freed. It is stopped,
    because i915 can hang in an unbind while a client submits."""
    client = gpu.load("render", 100, period_ms=100)
    d.until(gpu, lambda r: r.get("percent/busy-render"))
    client.send("STOP")
    gpu.guest.sleep(1)


@runs_on(SINGLES)
def test_a_rebound_gpu_is_announced_and_read_again(guest):
    gpu = guest.gpu
    with Collectd(guest, 'ClientsBy "process"') as d:
        start_client_that_outlives_the_driver(d, gpu)
        rebind(d, gpu)
        gpu.load("render", 70)
        assert d.mean_load(gpu, "render") == approx(70, abs=2)
    assert d.notifications(gpu) == [("gone", "FAILURE"), ("gone", "OKAY")]


@runs_on(PAIRS)
def test_one_gpu_is_read_on_while_the_other_is_unbound(guest):
    integrated, card = guest.gpus
    integrated.load("render", 40)
    with Collectd(guest) as d:
        start_client_that_outlives_the_driver(d, card)
        card.unbind()
        d.wait_for_notification(card, "gone", "FAILURE")
        since = guest.now()
        assert d.mean_load(integrated, "render") == approx(40, abs=2)
        assert d.readings(card, since) == []
    assert d.notifications(integrated) == []


@runs_on(on(B580, "newest"), core=False)
def test_xe_can_be_unloaded_only_once_its_events_are_closed(guest):
    gpu = guest.gpu
    guest.restorable = False
    load = gpu.load("render", 40)
    with Collectd(guest, interval=10) as d:
        d.until(gpu, lambda r: r.get("percent/busy-render"))
        load.stop()
        status, _ = guest.attempt("rmmod xe")
        assert status != 0
        gpu.wait_until_suspended(60)
        guest.run("rmmod xe")


@runs_on(
    on(N100, "6.1", "6.12", "newest"),
    fails_on=on(N100, "6.1", "6.12"),
    because="i915 frees its PMU under the events that the plugin holds open",
    raises=KernelCrash,
)
def test_the_kernel_survives_unbinds_of_an_idle_gpu(guest):
    """Each bind reuses freed memory before the plugin has seen the unbind."""
    gpu = guest.gpu
    with Collectd(guest, interval=5) as d:
        for _ in range(10):
            d.until(gpu, bool)
            gpu.unbind()
            gpu.bind()
        gpu.load("render", 40)
        assert d.mean_load(gpu, "render") == approx(40, abs=2)


@needs_metrics_libraries
@known_fault(
    on(B580, "6.12", "newest"), "xe's poll timer outlives the device", KernelCrash
)
def test_the_kernel_survives_an_unbind_while_counters_stream(guest):
    gpu = guest.gpu
    with guest.crashing_only_in("xe_oa_"), Collectd(guest, STREAM) as d:
        d.wait_for_counters(gpu)
        rebind(d, gpu)
        gpu.load("render", 40)
        assert d.mean_load(gpu, "render") == approx(40, abs=2)


@known_fault(
    on(B580, "newest"), "xe removes an engine under its open events", KernelCrash
)
def test_the_kernel_survives_fewer_compute_engines_just_after_a_job(guest):
    gpu = guest.gpu
    assert gpu.set_ccs_mode(2)
    load = gpu.load("compute", 50)
    with guest.crashing_only_in("engine_activity"), Collectd(guest, interval=10) as d:
        d.until(gpu, lambda r: r.get("percent/busy-compute"))
        load.stop()
        guest.sleep(2)
        gpu.set_ccs_mode(1)  # a refusal would do
        assert d.in_a_row(gpu, 2)[-1]["gauge/up-sysfs"] == 1


# What the manual advises against those crashes.


@runs_on(on(N100, "6.1", "6.12"))
def test_a_gpu_can_be_rebound_at_once_if_collectd_is_stopped_first(guest):
    gpu = guest.gpu
    for _ in range(3):
        with Collectd(guest) as d:
            assert d.until(gpu, bool)["gauge/up-pmu"] == 1
        gpu.unbind()
        gpu.bind()


@runs_on(on(N100, "6.1", "6.12"))
def test_a_gpu_can_be_rebound_at_once_if_the_plugin_leaves_it_out(guest):
    gpu = guest.gpu
    config = f'Device "{gpu.address}"\nIgnoreSelected true'
    d = Collectd(guest, config, interval=5)
    guest.wait_for(lambda: d.logged("Initialization complete"), "collectd")
    for _ in range(5):
        guest.sleep(2)
        gpu.unbind()
        gpu.bind()
    assert d.process.stop("TERM") == 0 and d.readings(gpu) == []


@needs_metrics_libraries
@runs_on(on(B580, "6.12", "newest"), core=False)
def test_xe_can_be_unbound_once_a_collectd_that_streamed_has_stopped(guest):
    gpu = guest.gpu
    with Collectd(guest, STREAM) as d:
        d.wait_for_counters(gpu)
    gpu.unbind()
    guest.sleep(3)
    gpu.bind()
    assert gpu.card.driver in guest.run("intel-gpu-metrics list")


@runs_on(on(B580, "newest"), core=False)
def test_ccs_mode_can_be_lowered_once_collectd_has_stopped(guest):
    gpu = guest.gpu
    assert gpu.set_ccs_mode(2)
    load = gpu.load("compute", 50)
    with Collectd(guest) as d:
        d.until(gpu, lambda r: r.get("percent/busy-compute"))
    load.stop()
    guest.wait_for(lambda: gpu.set_ccs_mode(1), "the change")
    gpu.load("render", 40)
    with Collectd(guest) as d:
        assert d.mean_load(gpu, "render") == approx(40, abs=2)
