"""intel-gpu-metrics, and collectd's own conduct."""

from guest.cards import A770, B580, PAIRS, SINGLES, on
from guest.collectd import Collectd
from guest.marks import known_fault, runs_on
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
    output = guest.run("intel-gpu-metrics watch --once --interval 10")
    values = dict(line.split()[1:] for line in output.splitlines() if line[0].isdigit())
    busy = values[f"intel_gpu-{gpu.instance}/percent-busy-render"]
    assert float(busy) == approx(40, abs=2)


@runs_on(SINGLES)
def test_doctor_finds_no_fault_on_a_sound_machine(guest):
    guest.gpu.load("render", 40)
    status, report = guest.attempt("intel-gpu-metrics doctor")
    print(report)
    assert 0


@known_fault(on(A770, "6.12"), "doctor judges a link of which it has no figures")
def test_doctor_does_not_praise_a_link_that_it_cannot_see(guest):
    guest.gpu.load("render", 40)
    _, report = guest.attempt("intel-gpu-metrics doctor")
    words = [line.split()[:3] for line in report.splitlines()]
    assert ["ok", "PCIe", "link"] not in words


@known_fault(on(B580, "newest"), "a read after a stall has the time of the last one")
def test_collectd_drops_no_value_after_a_stall(guest):
    gpu = guest.gpu
    gpu.load("render", 40)
    with Collectd(guest, interval=1) as d:
        for _ in range(8):
            d.process.send("STOP")
            guest.sleep(2.5)
            d.process.send("CONT")
            guest.sleep(1.3)
    assert d.logged("Value too old") == []
