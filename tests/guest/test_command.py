"""intel-gpu-metrics, and collectd's own conduct."""

from itertools import pairwise

from guest.cards import A770, B580, N100, PAIRS, SINGLES, WITH_PMU, on
from guest.collectd import Collectd
from guest.marks import runs_on
from pytest import approx


@runs_on([*SINGLES, *PAIRS])
def test_list_names_each_gpu_with_its_driver(guest):
    lines = guest.run("intel-gpu-metrics list").splitlines()
    for gpu in guest.gpus:
        (line,) = (line for line in lines if gpu.address in line)
        assert gpu.card.driver in line


@runs_on(SINGLES)
def test_watch_shows_the_load(guest):
    gpu = guest.gpu
    gpu.load("render", 40)
    watch = "intel-gpu-metrics watch --once --interval 10"
    output = gpu.run_on_schedule(lambda: guest.run(watch), 10)
    values = dict(line.split()[1:] for line in output.splitlines() if line[0].isdigit())
    busy = values[f"intel_gpu-{gpu.instance}/percent-busy-render"]
    assert float(busy) == approx(40, abs=2)


def ask_doctor(guest):
    """The exit status, and each finding such as "ok sysfs PCIe link"."""
    guest.gpu.load("render", 40)
    status, report = guest.attempt("intel-gpu-metrics doctor")
    print(report)
    return status, [" ".join(line.split()) for line in report.splitlines()]


@runs_on(SINGLES)
def test_doctor_finds_no_fault_on_a_sound_machine(guest):
    status, findings = ask_doctor(guest)
    assert status == 0
    # Earlier tests may have hung the GPU.
    warned = {line.split()[1] for line in findings if line.startswith("warn ")}
    has_times = guest.setup not in on(N100, "6.1")
    assert warned - {"resets"} == (set() if has_times else {"clients"})
    expected = {"ok sysfs clocks and throttling"}
    assert ("ok clients use by client" in findings) == has_times
    if guest.setup in WITH_PMU:
        expected |= {"ok pmu engine load"}
    if guest.gpu.card.vram_gib:
        expected |= {"ok hwmon power and sensors", "ok memory VRAM"}
    assert expected <= set(findings)
    assert not any(line.startswith("note unbind") for line in findings)


@runs_on([*on(A770, "6.12"), *on(B580, "newest")], core=False)
def test_doctor_finds_a_past_hang_throttling_and_a_lowered_clock(guest):
    gpu = guest.gpu
    gpu.hang().wait()
    gpu.throttle("thermal")
    limits = {
        "xe": "tile0/gt0/freq0/max_freq",
        "i915": "drm/card0/gt/gt0/rps_max_freq_mhz",
    }
    guest.change(f"{gpu.path}/{limits[gpu.card.driver]}", "1000")
    status, findings = ask_doctor(guest)
    assert status == 0 and findings[-1].startswith("Needs attention")
    for start in (
        "note resets",
        "warn throttling throttled for thermal",
        "warn clock limit graphics may run at 1000 MHz",
    ):
        assert any(line.startswith(start) for line in findings), start


@runs_on(on(A770, "6.12"), core=False)
def test_doctor_does_not_praise_a_link_that_it_cannot_see(guest):
    assert "ok sysfs PCIe link" not in ask_doctor(guest)[1]


@runs_on(on(B580, "newest"), core=False)
def test_values_keep_their_distance_after_a_stall(guest):
    """Otherwise collectd's write threads can swap them, and log "Value too old"."""
    gpu = guest.gpu
    gpu.load("render", 40)
    with Collectd(guest, interval=5) as d:
        for _ in range(2):
            guest.sleep(d.interval / 2)  # so that the stall begins between two reads
            d.process.send("STOP")
            guest.sleep(2.5 * d.interval)
            d.process.send("CONT")
            d.in_a_row(gpu, 2)
    times = [reading.time for reading in d.readings(gpu)]
    assert min(b - a for a, b in pairwise(times)) > d.interval / 2
