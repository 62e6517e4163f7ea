"""Hardware counters through Intel's own Level Zero driver and metrics libraries."""

from guest.cards import B580, LUNAR_LAKE, N100, TIGER_LAKE, on
from guest.collectd import Collectd, average
from guest.marks import needs_metrics_libraries, runs_on
from pytest import approx

pytestmark = needs_metrics_libraries

GROUP = 'MetricGroup "ComputeBasic"'
BUSY = {"i915": "percent/counter-GpuBusy", "xe": "percent/counter-GPU_BUSY"}
CLOCKS = "operations_per_second/counter-GpuCoreClocks"
ONE_OF_EACH = [*on(N100, "6.12"), *on(B580, "newest")]


def measure_busy(d, gpu):
    busy = BUSY[gpu.card.driver]
    d.wait_for_counters(gpu)
    readings = d.measure(gpu, busy, intervals=6)
    return average(readings, busy), readings


@runs_on(
    [
        *on(TIGER_LAKE, "6.1", "newest"),
        *on(N100, "6.1", "6.12", "newest"),
        *on(B580, "6.12", "newest"),
        *on(LUNAR_LAKE, "newest"),
    ]
)
def test_gpu_busy_is_the_load_that_was_set(guest, record_property):
    gpu = guest.gpu
    gpu.load("render", 40)
    with Collectd(guest, GROUP) as d:
        busy, readings = measure_busy(d, gpu)
    record_property("busy", busy)
    assert busy == approx(40, abs=2)
    assert average(readings, CLOCKS) == approx(gpu.card.max_mhz * 10**6, rel=0.01)
    assert readings[-1]["gauge/up-counters"] == 1
    assert readings[-1]["count/overflows-counters"] == 0


@runs_on(ONE_OF_EACH, core=False)
def test_the_stream_is_released_when_idle_and_opened_again_for_work(guest):
    gpu = guest.gpu
    load = gpu.load("render", 40)
    with Collectd(guest, f"{GROUP}\nReleaseAfterIdle 5") as d:
        measure_busy(d, gpu)
        load.stop()
        gpu.wait_until_suspended(90)
        gpu.load("render", 70)
        assert measure_busy(d, gpu)[0] == approx(70, abs=2)


@runs_on(ONE_OF_EACH, core=False)
def test_collectd_lends_the_counters_to_the_command(guest):
    gpu = guest.gpu
    gpu.load("render", 40)
    with Collectd(guest, GROUP) as d:
        measure_busy(d, gpu)
        watch = "intel-gpu-metrics watch --once --interval 10 --group ComputeBasic"
        lines = gpu.run_on_schedule(lambda: guest.run(watch), 10)
        wanted = BUSY[gpu.card.driver].replace("/", "-")
        (line,) = (line for line in lines.splitlines() if f"/{wanted} " in line)
        assert float(line.split()[-1]) == approx(40, abs=2)
        assert measure_busy(d, gpu)[0] == approx(40, abs=2)


@runs_on(on(B580, "newest"), core=False)
def test_counters_go_on_after_a_reset(guest):
    gpu = guest.gpu
    load = gpu.load("render", 40)
    with Collectd(guest, GROUP) as d:
        measure_busy(d, gpu)
        gpu.reset()
        load.stop()
        gpu.load("render", 70)
        assert measure_busy(d, gpu)[0] == approx(70, abs=2)
