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


def portable(reading):
    groups = (
        "percent/eu-",
        "percent/xmx-",
        "percent/stall-",
        "gauge/bandwidth-",
        "operations_per_second/slots-",
        "operations_per_second/dispatched-",
    )
    return {name for name in reading if name.startswith(groups)}


@runs_on([*on(B580, "6.12", "newest"), *on(LUNAR_LAKE, "newest")], core=False)
def test_one_interval_of_auto_has_what_three_stock_groups_have(guest):
    """Every counter of the model counts alike, so the values must agree too."""
    gpu = guest.gpu
    gpu.load("render", 100)

    def measure(group):
        with Collectd(guest, f'MetricGroup "{group}"') as d:
            d.wait_for_counters(gpu)
            reading = d.until(gpu, lambda reading: reading.get(BUSY["xe"]))
            assert d.logged(f"streaming {group} with")
        busy = reading[BUSY["xe"]]
        return {name: reading[name] / busy for name in portable(reading)}

    stock = {}
    for group in ("ComputeBasic", "VectorEngineProfile", "VectorEngineStalls"):
        stock |= measure(group)
    auto = measure("auto")
    assert auto == approx(stock, rel=0.03) and min(auto.values()) > 0
    assert {
        "percent/xmx-active",
        "percent/stall-send",
        "operations_per_second/slots-xmx_bf16",
        "gauge/bandwidth-memory_read",
    } <= set(auto)
    assert ("gauge/bandwidth-pcie_rx" in auto) == (gpu.card == B580)


@runs_on(ONE_OF_EACH, core=False)
def test_groups_take_turns(guest):
    gpu = guest.gpu
    gpu.load("render", 100)
    config = 'RotateGroups true\nMetricGroup "ComputeBasic" "RenderBasic"'
    with Collectd(guest, config, interval=4) as d:
        d.wait_for_counters(gpu)
        reading = d.in_a_row(gpu, 3)[-1]
        assert not d.logged("no longer take turns")
    shares = reading.under("percent/group_coverage-")
    assert shares == approx({"ComputeBasic": 47, "RenderBasic": 47}, abs=7)
    assert reading[BUSY[gpu.card.driver]] > 90


@runs_on(ONE_OF_EACH, core=False)
def test_a_thousand_turns_leak_nothing(guest, record_property):
    gpu = guest.gpu
    gpu.load("render", 40)
    rotate = f"/job/rotate {gpu.address} %d ComputeBasic RenderBasic"
    kernel = "grep -E '^(SUnreclaim|VmallocUsed):' /proc/meminfo"

    def kernel_kib(turns):
        process = guest.start(rotate % turns)
        guest.wait_for(lambda: not process.running, f"{turns} turns", 600)
        sizes = guest.run(f"sleep 3; {kernel}").split()[1::3]
        return process.output, sum(map(int, sizes))

    _, before = kernel_kib(20)
    output, after = kernel_kib(1000)
    early, late = ([*map(int, line.split())] for line in output.splitlines())
    record_property("growth", (late[0] - early[0], after - before))
    assert late[0] - early[0] < 1000 and late[1] == early[1] and late[2] > 100
    assert early[3] < 200, "too few turns were compared"
    assert after - before < 500
